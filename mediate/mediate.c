#include "mediate/call.h"

#include "base/io.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "filter/observe.h"
#include "filter/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define NOT_RECOMMENDED "stays blocked: allowing it would undo the sandbox"

static const char file_calls[] = "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat "
                                 "utime utimes futimesat utimensat truncate";

void call_answer(const struct call *call, int64_t result)
{
    struct seccomp_notif_resp response = {.id = call->id};
    if (result == CALL_PROCEEDS)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = (int32_t)result;
    else
        response.val = result;
    /* This fails only if the thread has stopped waiting. */
    (void)ioctl(call->mediator->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

int64_t call_deny(const struct call *call, int kind, const char *what, const char *hint, int code)
{
    call->mediator->denied(call->mediator->owner, kind, what, hint);
    return -code;
}

bool call_is_pending(const struct call *call)
{
    return ioctl(call->mediator->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

static ssize_t read_memory(const struct call *call, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(call->thread, &local, 1, &remote, 1, 0);
}

int call_read(const struct call *call, uint64_t address, void *out, size_t size)
{
    ssize_t got = read_memory(call, address, out, size);
    return got < 0 ? -errno : (size_t)got < size ? -EFAULT : 0;
}

int call_read_string(const struct call *call, uint64_t address, char *out, size_t size)
{
    /* Page by page: the one after the string's end may not exist. */
    for (size_t done = 0, step; done < size; done += step) {
        step = 4096 - (address + done) % 4096;
        step = step < size - done ? step : size - done;
        int status = call_read(call, address + done, out + done, step);
        if (status < 0 || memchr(out + done, '\0', step))
            return status;
    }
    return -ENAMETOOLONG;
}

int call_open(const struct call *call, int directory, const char *path, int flags)
{
    AUTO_FREE char *full = NULL;
    const char *slash = *path ? "/" : "";
    if (starts_with(path, "/proc/self/"))
        full = format_string("/proc/%d/%s", call->thread, path + strlen("/proc/self/"));
    else if (starts_with(path, "/dev/fd/"))
        full = format_string("/proc/%d/%s", call->thread, path + strlen("/dev/"));
    else if (path[0] == '/')
        full = copy_string(path);
    else if (directory == AT_FDCWD)
        full = format_string("/proc/%d/cwd%s%s", call->thread, slash, path);
    else
        full = format_string("/proc/%d/fd/%d%s%s", call->thread, directory, slash, path);
    AUTO_CLOSE int fd = open(full, O_PATH | O_CLOEXEC | (*path ? flags : 0));
    if (fd < 0)
        return -errno;
    return call_is_pending(call) ? take_fd(&fd) : -ESRCH;
}

const struct mount *call_writable_mount(const struct call *call, int fd)
{
    static const struct mount private_directory = {.kind = MOUNT_SCRATCH, .writable = true};
    const struct mediator *mediator = call->mediator;
    AUTO_FREE char *path = read_link(AT_FDCWD, fd_link(fd).path);
    if (!path || path[0] != '/')
        return NULL;
    if (mediator->private_directory && path_is_within(path, mediator->private_directory))
        return &private_directory;
    const struct mount *mount = plan_mount_at(mediator->plan, path);
    bool is_real = mount && (mount->kind == MOUNT_BIND || plan_has_namespaces(mediator->plan));
    return is_real && mount->writable ? mount : NULL;
}

static int64_t report_blocked(const struct call *call, int code)
{
    const struct policy *policy = &call->mediator->plan->policy;
    const char *name = call->name;
    int family = (int)call->arguments[0];
    if (strlist_has(&policy->deny_syscall, name))
        return call_deny(call, DENIED_SYSCALL, name, "remove it from --deny-syscall", code);
    if (syscall_is_probe(name))
        return -code;
    if (!policy->seccomp && strcmp(name, "socket") == 0 &&
        (family == AF_INET || family == AF_INET6))
        return call_deny(call, DENIED_NETWORK, "an IP socket", "--net host", EACCES);
    /* A call that the preset allows was blocked for its arguments. */
    bool is_guard = syscall_is_dangerous(name) || strcmp(name, "unshare") == 0 ||
                    (!policy->seccomp && syscall_is_allowed(name, policy->preset));
    AUTO_FREE char *flag = format_string("--allow-syscall %s", name);
    return call_deny(call, DENIED_SYSCALL, name, is_guard ? NOT_RECOMMENDED : flag, code);
}

static int64_t decide(const struct call *call, uint32_t action)
{
    if ((action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
        return report_blocked(call, (int)(action & SECCOMP_RET_DATA & ~FILTER_REPORTED));
    if (strcmp(call->name, "connect") == 0)
        return mediate_connect(call);
    if (strcmp(call->name, "ioctl") == 0)
        return mediate_terminal_peer(call);
    bool may_be_shared_memory = is_among(call->name, "openat link linkat unlink unlinkat");
    int64_t result = may_be_shared_memory ? mediate_shared_memory(call) : CALL_PROCEEDS;
    if (result != CALL_PROCEEDS)
        return result;
    if (plan_observes(call->mediator->plan))
        mediate_observed(call);
    if (action == FILTER_OBSERVED || may_be_shared_memory)
        return CALL_PROCEEDS;
    if (strcmp(call->name, "socketpair") == 0)
        return mediate_socketpair(call);
    if (is_among(call->name, FILTER_RENAME_CALLS))
        return mediate_rename(call);
    return is_among(call->name, file_calls) ? mediate_file(call) : mediate_process(call);
}

void mediate_next(const struct mediator *mediator)
{
    struct seccomp_notif request = {0};
    if (ioctl(mediator->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
        return;
    char number[16];
    snprintf(number, sizeof number, "%d", request.data.nr);
    struct call call = {mediator,
                        request.id,
                        (pid_t)request.pid,
                        filter_syscall_name(request.data.nr) ?: number,
                        {0}};
    memcpy(call.arguments, request.data.args, sizeof call.arguments);
    uint32_t action = filter_run(&mediator->plan->filter, &request.data);
    bool is_known = filter_syscall_name(request.data.nr);
    int64_t result = is_known ? decide(&call, action) : -ENOSYS;
    if (result != CALL_DEFERRED)
        call_answer(&call, result);
}
