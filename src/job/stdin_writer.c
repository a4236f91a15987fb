/* Copies the caller's input to the command through a pipe or a pseudo-terminal that sbxrun made.
 *
 * The command never gets the caller's own descriptor. It could reopen a file for writing through
 * /proc/self/fd/0, use a directory as the start of paths outside the sandbox, or use TIOCSTI on a
 * terminal to type a line that the caller's shell runs later. A pipe carries only the bytes.
 *
 * Unread input is given back: a file is rewound, and the first bytes of a pipe are copied with
 * tee() and consumed only once the command has read them. The command can write into its own pipe,
 * so the rewind is limited to the number of bytes that were sent. A terminal is read only while the
 * command waits for it.
 *
 * References: proc(5), ioctl_tty(2).
 * Tests: tests/guard-files.bats, tests/tty.bats, tests/output.bats */
#include "job/stdin_writer.h"

#include "pty.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/number.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define CHUNK 65536
#define PEEK 4096
#define MAX_DEMAND_INTERVAL_MS 100

static void update(struct stdin_writer *input);

static size_t unread_in_sink(const struct stdin_writer *input)
{
    int count = 0;
    return ioctl(input->sink.fd, FIONREAD, &count) < 0 ? 0 : (size_t)count;
}

/* Takes the peeked bytes out of the source, but for the last `unread`. */
static void consume_peeked(struct stdin_writer *input, size_t unread)
{
    char taken[PEEK];
    if (unread < input->peeked && poll(&(struct pollfd){input->source.fd, POLLIN, 0}, 1, 0) > 0 &&
        read(input->source.fd, taken, input->peeked - unread) < 0)
        input->has_ended = true;
    input->peeked = 0;
    input->source_kind = SOURCE_OTHER;
}

static void close_sink(struct stdin_writer *input)
{
    if (input->sink.loop && input->peeked)
        consume_peeked(input, unread_in_sink(input));
    if (input->sink.loop && input->source_kind == SOURCE_FILE && input->sink_kind == SINK_PIPE) {
        input->unsent = input->pending.length;
        input->pipe_reader = open(fd_link(input->sink.fd).path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
    watch_close(&input->sink);
    watch_stop(&input->source);
    timer_stop(&input->end_timer);
    timer_stop(&input->demand_timer);
    buffer_free(&input->pending);
    input->has_ended = true;
}

/* A terminal has no lasting end of input, only a key. One that is typed ahead is lost when a line
 * editor changes the mode, so it is typed again; but only a few times into a program that reads
 * keys. */
static void send_eof_key(void *owner)
{
    struct stdin_writer *input = owner;
    char keys[2];
    bool is_canonical;
    if (pty_end_of_input(input->sink.fd, &keys[0], &is_canonical) < 0)
        return;
    keys[1] = keys[0];
    size_t count = is_canonical ? 1 + input->is_mid_line : input->raw_ends_sent++ < 3;
    if (write(input->sink.fd, keys, count) > 0)
        input->is_mid_line = false;
    unsigned doublings = input->ends_sent < 4 ? input->ends_sent : 4;
    input->ends_sent++;
    timer_start(&input->end_timer, input->loop, 50U << doublings, send_eof_key, input);
}

static void on_sink(void *owner, short events)
{
    struct stdin_writer *input = owner;
    if (events & (POLLERR | POLLHUP)) {
        close_sink(input);
        return;
    }
    if (input->peeked) {
        /* The command has read them, or has made its pipe larger and so will. */
        consume_peeked(input, 0);
        if (fcntl(input->sink.fd, F_GETPIPE_SZ) < CHUNK)
            (void)fcntl(input->sink.fd, F_SETPIPE_SZ, CHUNK);
    }
    update(input);
}

/* A pipe of one buffer is writable again only once the command has read it empty. */
static bool peek(struct stdin_writer *input)
{
    ssize_t copied = fcntl(input->sink.fd, F_SETPIPE_SZ, PEEK) < 0
                         ? -1
                         : tee(input->source.fd, input->sink.fd, PEEK, SPLICE_F_NONBLOCK);
    input->peeked = copied > 0 ? (size_t)copied : 0;
    return copied > 0 || (copied < 0 && (errno == EPIPE || errno == EAGAIN));
}

static void look_again(void *owner)
{
    update(owner);
}

/* A read would then fail, and the command would take that for the end of its input. */
static bool is_in_background(int terminal)
{
    return tcgetsid(terminal) == getsid(0) && tcgetpgrp(terminal) != getpgrp();
}

/* What has been read from a terminal cannot be put back, and nothing announces that the command has
 * begun to wait. So while a line is there, it is asked again and again. */
static bool must_leave_unread(struct stdin_writer *input)
{
    if (input->source_kind != SOURCE_TERMINAL ||
        (!is_in_background(input->source.fd) &&
         (!input->is_wanted || input->is_wanted(input->owner)))) {
        input->demand_interval_ms = 0;
        return false;
    }
    input->source.events = 0;
    input->demand_interval_ms = smaller(input->demand_interval_ms * 2 + 1, MAX_DEMAND_INTERVAL_MS);
    timer_start(&input->demand_timer, input->loop, input->demand_interval_ms, look_again, input);
    return true;
}

static void note_keys(struct stdin_writer *input, const char *keys, size_t count)
{
    for (size_t i = 0; i < count && input->source_kind == SOURCE_TERMINAL; i++)
        if ((unsigned char)keys[i] < COUNT_OF(input->key_times_ms))
            input->key_times_ms[(unsigned char)keys[i]] = now_ms();
}

static void on_source(void *owner, short events)
{
    (void)events;
    struct stdin_writer *input = owner;
    if (must_leave_unread(input))
        return;
    if (input->source_kind == SOURCE_PIPE && input->sink_kind == SINK_PIPE && peek(input)) {
        input->source.events = 0;
        input->sink.events = POLLOUT;
        return;
    }
    int fd = input->terminal >= 0 ? input->terminal : input->source.fd;
    ssize_t got = read(fd, buffer_reserve(&input->pending, CHUNK), CHUNK);
    if (got > 0)
        buffer_resize(&input->pending, input->pending.length + (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        input->has_ended = true;
    update(input);
}

static void update(struct stdin_writer *input)
{
    if (!input->sink.loop)
        return;
    struct buffer *pending = &input->pending;
    ssize_t written = pending->length ? write(input->sink.fd, pending->data, pending->length) : 0;
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        close_sink(input);
        return;
    }
    if (written > 0) {
        input->sent += (size_t)written;
        note_keys(input, pending->data, (size_t)written);
        input->is_mid_line = pending->data[written - 1] != '\n';
        buffer_consume(pending, (size_t)written);
    }
    input->sink.events = pending->length ? POLLOUT : 0;
    input->source.events = pending->length || input->has_ended ? 0 : POLLIN;
    if (pending->length || !input->has_ended)
        return;
    if (input->sink_kind == SINK_PIPE)
        close_sink(input);
    else if (input->sink_kind == SINK_SOCKET)
        (void)shutdown(input->sink.fd, SHUT_WR); /* it fails only if the command has closed it */
    else if (!input->ends_sent)
        send_eof_key(input);
}

void stdin_writer_open(struct stdin_writer *input, struct loop *loop, int source)
{
    *input = (struct stdin_writer){.loop = loop, .terminal = -1, .pipe_reader = -1};
    struct stat status;
    if (source < 0)
        return;
    watch_start(&input->source, loop, source, 0, on_source, input);
    if (fstat(source, &status) < 0)
        input->has_ended = true;
    else if (S_ISREG(status.st_mode))
        input->source_kind = SOURCE_FILE;
    else if (S_ISFIFO(status.st_mode))
        input->source_kind = SOURCE_PIPE;
    else if (isatty(source))
        input->source_kind = SOURCE_TERMINAL;
    /* A pager may take the key first, and then a read must not block. */
    if (input->source_kind == SOURCE_TERMINAL)
        input->terminal = open(fd_link(source).path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

void stdin_writer_connect(struct stdin_writer *input, int sink, enum sink_kind kind)
{
    input->sink_kind = kind;
    watch_start(&input->sink, input->loop, sink, 0, on_sink, input);
    update(input);
}

void stdin_writer_write(struct stdin_writer *input, const char *bytes, size_t length)
{
    if (input->has_ended)
        return;
    buffer_add(&input->pending, bytes, length);
    update(input);
}

void stdin_writer_end(struct stdin_writer *input)
{
    input->has_ended = true;
    update(input);
}

void stdin_writer_close(struct stdin_writer *input)
{
    if (!input->loop)
        return;
    close_sink(input);
    int unread = 0;
    /* The command can write into its own pipe, which must not take the file back past its start. */
    if (input->pipe_reader >= 0 && ioctl(input->pipe_reader, FIONREAD, &unread) == 0 &&
        (size_t)unread > input->sent)
        unread = (int)input->sent;
    if (input->pipe_reader >= 0)
        (void)lseek(input->source.fd, -(off_t)(input->unsent + (size_t)unread), SEEK_CUR);
    close_fd(&input->pipe_reader);
    close_fd(&input->terminal);
    input->loop = NULL;
}
