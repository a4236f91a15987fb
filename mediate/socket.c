/* Connections. Before Landlock ABI 9 nothing else stops one to a Unix socket of the host's, not
 * even a read-only mount, so there the keeper makes every connection itself. */
#include "mediate/call.h"

#include "base/io.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

struct given_address {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        char bytes[sizeof(struct sockaddr_storage) + 1];
    };
    socklen_t length;
};

int call_give_descriptor(const struct call *call, int fd, int number, bool closes_on_exec)
{
    struct seccomp_notif_addfd request = {.id = call->id,
                                          .flags = number < 0 ? 0 : SECCOMP_ADDFD_FLAG_SETFD,
                                          .srcfd = (unsigned)fd,
                                          .newfd = number < 0 ? 0 : (unsigned)number,
                                          .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};
    return ioctl(call->mediator->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}

/* Docker's filter forbids taking a copy of the socket. A new one of its kind then takes its place,
 * without the options that were set on the old. */
static int replace_socket(const struct call *call, int number, int family)
{
    char path[64], protocol[32] = "";
    AUTO_BUFFER struct buffer info = {0};
    snprintf(path, sizeof path, "fdinfo/%d", number);
    const char *field =
        process_read(call->thread, path, &info) < 0 ? NULL : strstr(info.data, "flags:");
    snprintf(path, sizeof path, "/proc/%d/fd/%d", call->thread, number);
    if (!field || getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0)
        return -ENOTSOCK;
    bool is_local = starts_with(protocol, "UNIX");
    if (is_local ? family != AF_UNIX : family != AF_INET && family != AF_INET6)
        return -EAFNOSUPPORT;
    long flags = strtol(field + strlen("flags:"), NULL, 8);
    int type = starts_with(protocol, "UDP") ? SOCK_DGRAM : SOCK_STREAM;
    AUTO_CLOSE int fd = socket(family, type | SOCK_CLOEXEC | (int)(flags & O_NONBLOCK), 0);
    if (fd < 0 || call_give_descriptor(call, fd, number, flags & O_CLOEXEC) < 0)
        return -errno;
    return take_fd(&fd);
}

int call_copy_descriptor(const struct call *call, int number)
{
    AUTO_BUFFER struct buffer status = {0};
    if (process_read(call->thread, "status", &status) < 0)
        return -errno;
    AUTO_CLOSE int process =
        (int)syscall(SYS_pidfd_open, (pid_t)labelled_number(status.data, "\nTgid:"), 0);
    if (process < 0 || !call_is_pending(call))
        return -ESRCH;
    int fd = (int)syscall(SYS_pidfd_getfd, process, number, 0);
    return fd < 0 ? -errno : fd;
}

int call_borrow_socket(const struct call *call, int number, int family)
{
    int fd = call_copy_descriptor(call, number);
    return fd == -EPERM || fd == -ENOSYS ? replace_socket(call, number, family) : fd;
}

/* The sandbox's own sockets are in its private directories, or newer than it in a writable one. */
static bool may_connect(const struct call *call, int file)
{
    const struct mount *mount = call_writable_mount(call, file);
    if (!mount || mount->kind == MOUNT_SCRATCH || S_ISSOCK(mount->mode))
        return mount;
    struct statx status;
    const struct timespec *born = &call->mediator->born;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return false;
    return status.stx_btime.tv_sec > born->tv_sec ||
           (status.stx_btime.tv_sec == born->tv_sec && status.stx_btime.tv_nsec > born->tv_nsec);
}

/* Points the address at the very file that was checked, which *file then holds open. */
static int pin_local_address(const struct call *call, struct given_address *address, int *file)
{
    const char *path = address->bytes + offsetof(struct sockaddr_un, sun_path);
    if (!*path) /* an abstract name, which belongs to the network namespace */
        return plan_has_own_network(call->mediator->plan) ? 0 : -EPERM;
    int opened = call_open(call, AT_FDCWD, path, 0);
    if (opened < 0)
        return opened;
    *file = opened;
    if (!may_connect(call, *file))
        return -EACCES;
    *address = (struct given_address){.local.sun_family = AF_UNIX, .length = sizeof address->local};
    snprintf(address->local.sun_path, sizeof address->local.sun_path, "%s", fd_link(*file).path);
    return 0;
}

static int64_t connect_now(int fd, const struct given_address *address)
{
    return connect(fd, &address->any, address->length) < 0 ? -errno : 0;
}

/* A blocking socket may wait for minutes, and the keeper must not. */
static int64_t connect_in_child(const struct call *call, int fd,
                                const struct given_address *address)
{
    pid_t child = fork();
    if (child != 0)
        return child < 0 ? -errno : CALL_DEFERRED;
    call_answer(call, prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? -errno : connect_now(fd, address));
    _exit(0);
}

int64_t mediate_connect(const struct call *call)
{
    int64_t result = mediate_network(call);
    if (result != CALL_PROCEEDS || !(call->mediator->plan->filter.traits & FILTER_UNIX_SOCKETS))
        return result;
    struct given_address address = {.bytes = {0}, .length = (socklen_t)call->arguments[2]};
    if (address.length > sizeof(struct sockaddr_storage))
        return -EINVAL;
    AUTO_CLOSE int file = -1;
    int status = call_read(call, call->arguments[1], address.bytes, address.length);
    if (status == 0 && address.any.sa_family == AF_UNIX)
        status = pin_local_address(call, &address, &file);
    if (status < 0 ||
        (status = call_borrow_socket(call, (int)call->arguments[0], address.any.sa_family)) < 0)
        return status;
    AUTO_CLOSE int fd = status;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0)
        return -errno;
    return flags & O_NONBLOCK ? connect_now(fd, &address) : connect_in_child(call, fd, &address);
}

/* A pair of datagram sockets could send to any path. Packet sockets work alike, and cannot. */
int64_t mediate_socketpair(const struct call *call)
{
    int flags = (int)call->arguments[1], ends[2], numbers[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (flags & SOCK_NONBLOCK), 0, ends) < 0)
        return -errno;
    for (int i = 0; i < 2; i++) {
        numbers[i] = call_give_descriptor(call, ends[i], -1, flags & SOCK_CLOEXEC);
        close_fd(&ends[i]);
    }
    if (numbers[0] < 0 || numbers[1] < 0)
        return -EMFILE;
    struct iovec local = {numbers, sizeof numbers};
    struct iovec remote = {(void *)(uintptr_t)call->arguments[3], sizeof numbers};
    return process_vm_writev(call->thread, &local, 1, &remote, 1, 0) < 0 ? -errno : 0;
}
