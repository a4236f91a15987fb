/* A descriptor carries more than it was opened for. Through /proc/self/fd a pipe can be opened in
 * the other direction, and a file for writing. A file's mode can be changed through any descriptor,
 * and a TCP socket can be disconnected and then connected to any host. So the command gets a pipe
 * or a socket pair of sbxrun's, or else a sealed copy of the file in memory.
 *
 * References: proc(5), connect(2) on AF_UNSPEC, and "File sealing" in fcntl(2).
 * Tests: tests/descriptors.bats */
#include "cli/relay.h"

#include "job/start_message.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHUNK 65536
#define STALLED_READER_MS 1000
/* Another job of a live sandbox could hold the pipe and write for ever. */
#define MAX_LAST_CHUNKS 64

/* Whoever reads from the caller's descriptor need not wait for sbxrun to end. */
static void pass_end_on(struct relay *relay)
{
    if (relay->output.loop || relay->writer.pending.length || relay->number <= STDERR_FILENO)
        return;
    if (!relay->input.loop) {
        async_writer_close(&relay->writer);
        close_fd(&relay->number);
    } else if (relay->input.sink.loop &&
               poll(&(struct pollfd){relay->input.sink.fd, 0, 0}, 1, 0) == 0) {
        (void)shutdown(relay->number, SHUT_WR); /* as the command has, and not just closed it */
    }
}

static void update(void *owner)
{
    struct relay *relay = owner;
    if (relay->writer.broken)
        watch_close(&relay->output);
    relay->output.events = relay->writer.pending.length ? 0 : POLLIN;
    pass_end_on(relay);
}

/* Returns whether there may be more to read right now. */
static bool pass_some(struct relay *relay)
{
    static char chunk[CHUNK];
    ssize_t got = read(relay->output.fd, chunk, sizeof chunk);
    if (got > 0)
        async_writer_write(&relay->writer, chunk, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        watch_close(&relay->output);
    update(relay);
    return got > 0;
}

static void on_output(void *owner, short events)
{
    (void)events;
    pass_some(owner);
}

static int open_pair(int *ours, int *theirs, int access)
{
    if (access != O_RDWR)
        return stream_pipe_open(ours, theirs, access == O_RDONLY);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *ours = ends[0];
    *theirs = ends[1];
    return set_nonblocking(*ours);
}

int relay_open(struct relay *relay, struct loop *loop, int number, int access)
{
    *relay = (struct relay){loop, number, .theirs = -1};
    AUTO_CLOSE int ours = -1;
    if (open_pair(&ours, &relay->theirs, access) < 0)
        return -1;
    if (access != O_WRONLY) {
        int sink = access == O_RDWR ? fcntl(ours, F_DUPFD_CLOEXEC, 0) : take_fd(&ours);
        if (sink < 0)
            return -1;
        stdin_writer_open(&relay->input, loop, number);
        stdin_writer_connect(&relay->input, sink, access == O_RDWR ? SINK_SOCKET : SINK_PIPE);
    }
    if (access != O_RDONLY) {
        async_writer_open(&relay->writer, loop, number, update, relay);
        watch_start(&relay->output, loop, take_fd(&ours), POLLIN, on_output, relay);
    }
    return 0;
}

int relay_open_copy(struct relay *relay, struct loop *loop, int number, off_t size)
{
    *relay = (struct relay){loop, number, .theirs = -1, .copy_start = lseek(number, 0, SEEK_CUR)};
    AUTO_CLOSE int copy = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (copy < 0 || relay->copy_start < 0)
        return -1;
    for (ssize_t sent = 1; sent > 0 && relay->copy_size < size;)
        if ((sent = sendfile(copy, number, &relay->copy_size, (size_t)(size - relay->copy_size))) <
            0)
            return -1;
    if (fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0 ||
        (relay->theirs = open(fd_link(copy).path, O_RDONLY | O_CLOEXEC)) < 0 ||
        lseek(relay->theirs, relay->copy_start, SEEK_SET) < 0)
        return -1;
    relay->is_copy = true;
    return 0;
}

/* The copy is kept, because it shares its position with the command's descriptor. */
void relay_hand_over(struct relay *relay)
{
    if (relay->loop && !relay->is_copy)
        close_fd(&relay->theirs);
}

void relay_finish(struct relay *relay)
{
    /* Never back past where the command began, which would feed the caller the same lines again. */
    off_t position = relay->is_copy ? lseek(relay->theirs, 0, SEEK_CUR) : -1;
    if (position > relay->copy_start)
        (void)lseek(relay->number, position < relay->copy_size ? position : relay->copy_size,
                    SEEK_SET);
    for (int i = 0; i < MAX_LAST_CHUNKS && relay->output.loop && pass_some(relay); i++)
        ;
    watch_close(&relay->output);
    stdin_writer_close(&relay->input);
}

void relay_flush(struct relay *relay)
{
    async_writer_flush(&relay->writer, STALLED_READER_MS);
}

void relay_close(struct relay *relay)
{
    if (!relay->loop)
        return;
    stdin_writer_close(&relay->input);
    watch_close(&relay->output);
    async_writer_close(&relay->writer);
    close_fd(&relay->theirs);
    *relay = (struct relay){0};
}
