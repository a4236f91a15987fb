/* /proc/PID/syscall gives the call in which a thread sleeps, with its arguments. All of that is the
 * command's to choose, so the answer only decides when to offer input that is its own anyway.
 *
 * References: proc(5). Tests: tests/terminal.bats */
#include "measure/waiting.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_POLLED 1024

struct sleeper {
    pid_t thread;
    uint64_t arguments[2];
    const struct stat *pipe;
};

static bool is_the_pipe(const struct sleeper *sleeper, int fd)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", sleeper->thread, fd);
    return stat(path, &status) == 0 && same_file(&status, sleeper->pipe);
}

static bool read_memory(const struct sleeper *sleeper, uint64_t address, void *out, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", sleeper->thread);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && pread(fd, out, size, (off_t)address) == (ssize_t)size;
}

static bool in_read(const struct sleeper *sleeper)
{
    return is_the_pipe(sleeper, (int)sleeper->arguments[0]);
}

static bool in_poll(const struct sleeper *sleeper)
{
    struct pollfd polled[MAX_POLLED];
    size_t count = smaller(sleeper->arguments[1], MAX_POLLED);
    if (!read_memory(sleeper, sleeper->arguments[0], polled, count * sizeof *polled))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((polled[i].events & (POLLIN | POLLRDNORM)) && is_the_pipe(sleeper, polled[i].fd))
            return true;
    return false;
}

static bool in_select(const struct sleeper *sleeper)
{
    fd_set readable;
    FD_ZERO(&readable);
    int count = (int)smaller((unsigned)sleeper->arguments[0], FD_SETSIZE);
    size_t words = ((size_t)count + LONG_BIT - 1) / LONG_BIT;
    if (!read_memory(sleeper, sleeper->arguments[1], &readable, words * sizeof(long)))
        return false;
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &readable) && is_the_pipe(sleeper, fd))
            return true;
    return false;
}

static bool in_epoll(const struct sleeper *sleeper)
{
    AUTO_BUFFER struct buffer watched = {0};
    AUTO_FREE char *file = format_string("fdinfo/%d", (int)sleeper->arguments[0]);
    AUTO_FREE char *inode = format_string(" ino:%jx ", (uintmax_t)sleeper->pipe->st_ino);
    return process_read(sleeper->thread, file, &watched) == 0 &&
           strstr(buffer_string(&watched), inode);
}

static const struct {
    long number;
    bool (*waits)(const struct sleeper *sleeper);
} calls[] = {
    {SYS_read, in_read},
    {SYS_readv, in_read},
    {SYS_preadv2, in_read},
    {SYS_splice, in_read},
    {SYS_tee, in_read},
    {SYS_vmsplice, in_read},
    {SYS_ppoll, in_poll},
    {SYS_pselect6, in_select},
    {SYS_epoll_pwait, in_epoll},
    {SYS_epoll_pwait2, in_epoll},
    /* A poll() with a timeout goes on under this name after its process was stopped. */
    {SYS_restart_syscall, in_poll},
#ifdef SYS_poll
    {SYS_poll, in_poll},
    {SYS_select, in_select},
    {SYS_epoll_wait, in_epoll},
#endif
};

static enum waiting examine_thread(pid_t thread, const struct stat *pipe)
{
    AUTO_BUFFER struct buffer text = {0};
    struct process_state state;
    if (process_state(thread, &state) < 0 || state.state != 'S')
        return NOT_WAITING;
    if (process_read(thread, "syscall", &text) < 0)
        return process_state(thread, &state) == 0 && state.state == 'S' ? MAY_BE_WAITING
                                                                        : NOT_WAITING;
    char *at;
    long number = strtol(buffer_string(&text), &at, 10);
    if (at == buffer_string(&text)) /* it says "running" */
        return NOT_WAITING;
    struct sleeper sleeper = {thread, .pipe = pipe};
    for (size_t i = 0; i < COUNT_OF(sleeper.arguments); i++)
        sleeper.arguments[i] = strtoull(at, &at, 16);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number && calls[i].waits(&sleeper))
            return WAITING;
    return NOT_WAITING;
}

enum waiting tree_waits_for_pipe(pid_t root, int fd)
{
    struct stat pipe;
    if (fstat(fd, &pipe) < 0)
        return MAY_BE_WAITING;
    AUTO_PIDLIST struct pidlist tree = {0};
    process_descendants(root, &tree);
    enum waiting most = NOT_WAITING;
    for (size_t i = 0; i < tree.count && most != WAITING; i++) {
        AUTO_FREE char *path = format_string("/proc/%d/task", tree.items[i]);
        AUTO_CLOSEDIR DIR *threads = open_directory(AT_FDCWD, path);
        for (struct dirent *entry; threads && (entry = next_entry(threads));) {
            enum waiting found = examine_thread((pid_t)strtol(entry->d_name, NULL, 10), &pipe);
            most = found > most ? found : most;
        }
    }
    return most;
}
