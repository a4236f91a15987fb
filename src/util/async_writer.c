#include "util/async_writer.h"

#include "util/io.h"
#include "util/number.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void interrupt(int number)
{
    (void)number;
}

/* For a pipe or terminal that cannot be reopened: a timer cuts a blocked write short. It sends
 * SIGURG, which sbxrun has no other use for, so an alarm that the caller has set is left alone. */
static ssize_t write_with_timeout(int fd, const void *bytes, size_t length)
{
    const struct itimerspec soon = {.it_value.tv_nsec = 5000000, .it_interval.tv_nsec = 5000000};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    int ready = poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0);
    if (ready == 0)
        errno = EAGAIN;
    timer_t timer;
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    if (ready <= 0 || sigaction(SIGURG, &(struct sigaction){.sa_handler = interrupt}, NULL) < 0 ||
        sigprocmask(SIG_UNBLOCK, &urgent, NULL) < 0)
        return -1;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0) {
        errno = ENOMEM; /* not its EAGAIN, which would read as a full pipe */
        return -1;
    }
    ssize_t written = timer_settime(timer, 0, &soon, NULL) < 0 ? -1 : write(fd, bytes, length);
    int saved = errno;
    (void)timer_delete(timer);
    errno = saved;
    return written;
}

/* Returns how many bytes no longer need to be kept. */
static size_t write_some(struct async_writer *writer, const void *bytes, size_t length)
{
    ssize_t written = -1;
    if (writer->room == 0)
        errno = EFBIG;
    else if (writer->kind == WRITER_SOCKET)
        written = send(writer->fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    else if (writer->kind == WRITER_BLOCKING)
        written = write_with_timeout(writer->fd, bytes, length);
    else
        written = write(writer->fd, bytes, smaller(length, writer->room));
    if (written >= 0) {
        writer->room -= smaller((size_t)written, writer->room);
        return (size_t)written;
    }
    if (errno == EAGAIN || errno == EINTR)
        return 0;
    writer->broken = true;
    writer->broken_errno = errno;
    return length;
}

static void on_writable(void *owner, short events)
{
    (void)events;
    struct async_writer *writer = owner;
    struct buffer *pending = &writer->pending;
    buffer_consume(pending, write_some(writer, pending->data, pending->length));
    if (pending->length)
        return;
    watch_stop(&writer->watch);
    if (writer->drained)
        writer->drained(writer->owner);
}

/* Reopening the master side of a PTY would make a new PTY. */
static bool is_pty_master(int fd)
{
    unsigned number;
    return ioctl(fd, TIOCGPTN, &number) == 0;
}

void async_writer_open(struct async_writer *writer, struct loop *loop, int fd,
                       void (*drained)(void *owner), void *owner)
{
    *writer = (struct async_writer){.room = UINT64_MAX,
                                    .loop = loop,
                                    .fd = fd,
                                    .reopened = -1,
                                    .drained = drained,
                                    .owner = owner};
    struct stat status;
    if (fstat(fd, &status) < 0) {
        writer->kind = WRITER_BLOCKING;
    } else if (S_ISSOCK(status.st_mode)) {
        writer->kind = WRITER_SOCKET;
    } else if (S_ISFIFO(status.st_mode) || isatty(fd)) {
        /* A second open file description can be non-blocking while the shared one stays as it is.
         */
        if (!is_pty_master(fd))
            writer->reopened = open(fd_link(fd).path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (writer->reopened >= 0)
            writer->fd = writer->reopened;
        else
            writer->kind = WRITER_BLOCKING;
    }
}

void async_writer_write(struct async_writer *writer, const void *bytes, size_t length)
{
    if (writer->broken || length == 0)
        return;
    size_t done = writer->pending.length ? 0 : write_some(writer, bytes, length);
    buffer_add(&writer->pending, (const char *)bytes + done, length - done);
    if (writer->pending.length && !writer->watch.loop)
        watch_start(&writer->watch, writer->loop, writer->fd, POLLOUT, on_writable, writer);
}

void async_writer_flush(struct async_writer *writer, int timeout_ms)
{
    while (writer->pending.length &&
           poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, timeout_ms) > 0)
        on_writable(writer, POLLOUT);
}

void async_writer_close(struct async_writer *writer)
{
    if (!writer->loop)
        return;
    watch_stop(&writer->watch);
    close_fd(&writer->reopened);
    buffer_free(&writer->pending);
    writer->loop = NULL;
}
