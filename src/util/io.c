#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void close_directory(DIR **directory)
{
    int saved = errno;
    if (*directory)
        closedir(*directory);
    *directory = NULL;
    errno = saved;
}

int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

int close_other_fds(const int *keep, size_t count)
{
    for (unsigned first = 3;;) {
        unsigned next = UINT_MAX;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= (int)first && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        if (next > first && syscall(SYS_close_range, first, next - 1, 0) < 0)
            return -1;
        if (next == UINT_MAX)
            return 0;
        first = next + 1;
    }
}

int detach_stdio(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return -1;
    int status = dup2(null, 0) < 0 || dup2(null, 1) < 0 || dup2(null, 2) < 0 ? -1 : 0;
    if (null > 2)
        close_fd(&null);
    return status;
}

int set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

/* As it was before it was raised; all zeroes until then. */
static struct rlimit inherited_limit;

void raise_descriptor_limit(void)
{
    if (!inherited_limit.rlim_max && getrlimit(RLIMIT_NOFILE, &inherited_limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE,
                        &(struct rlimit){inherited_limit.rlim_max, inherited_limit.rlim_max});
}

int restore_descriptor_limit(void)
{
    return inherited_limit.rlim_max ? setrlimit(RLIMIT_NOFILE, &inherited_limit) : 0;
}

/* Whether a failed read or write should be tried again, after waiting if that is what it needs. */
static bool should_retry(int fd, short events)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1) >= 0 || errno == EINTR;
}

int write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (!should_retry(fd, POLLOUT))
            return -1;
    }
    return 0;
}

int read_all(int fd, size_t limit, struct buffer *out)
{
    for (size_t total = 0;;) {
        size_t room = total < 4000 ? 4000 : total;
        ssize_t got = read(fd, buffer_reserve(out, room), room);
        if (got == 0)
            return 0;
        if (got < 0 && should_retry(fd, POLLIN))
            continue;
        if (got < 0)
            return -1;
        buffer_resize(out, out->length + (size_t)got);
        if ((total += (size_t)got) > limit) {
            errno = EFBIG;
            return -1;
        }
    }
}

int read_file(int directory, const char *path, size_t limit, struct buffer *out)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -1 : read_all(fd, limit, out);
}

int write_file(int directory, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : write_all(fd, text, strlen(text));
}

DIR *open_directory(int parent, const char *path)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        close_fd(&fd);
    return directory;
}

struct dirent *next_entry(DIR *directory)
{
    struct dirent *entry;
    do
        entry = readdir(directory);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

struct fd_link fd_link(int fd)
{
    struct fd_link link;
    snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", fd);
    return link;
}

int memfd_text_create(const struct buffer *text)
{
    AUTO_CLOSE int memfd = memfd_create("sbxrun", MFD_CLOEXEC);
    return memfd < 0 || write_all(memfd, text->data, text->length) < 0 ? -1 : take_fd(&memfd);
}

int memfd_text_read(int memfd, struct buffer *text)
{
    struct stat status;
    if (fstat(memfd, &status) < 0)
        return -1;
    /* pread(), because every client shares the one file offset. */
    size_t size = (size_t)status.st_size;
    ssize_t got = pread(memfd, buffer_reserve(text, size), size, 0);
    buffer_resize(text, text->length + (got < 0 ? 0 : (size_t)got));
    return got < 0 ? -1 : 0;
}

bool same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}
