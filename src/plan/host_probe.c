/* Finds out what an outer sandbox or Yama forbids, before a plan relies on it.
 *
 * A process can be under only one seccomp listener, and the kernel tells that it is taken only to
 * one who tries to load another filter. That cannot be undone, so a child tries. A host that has no
 * filter of its own needs no child.
 *
 * References: seccomp(2) under EBUSY, and ptrace(2) under "/proc/sys/kernel/yama/ptrace_scope".
 * Tests: tests/hosts.bats, tests/nested.bats */
#include "plan/host_probe.h"

#include "seccomp/filter.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static int listener_error(const struct sock_fprog *program)
{
    long fd =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, program);
    return fd < 0 && (errno == EBUSY || errno == EINVAL) ? errno : 0;
}

static int try_in_child(void *context)
{
    struct host_restrictions *found = context;
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    /* The kernel would first miss the program. It is sbxrun's filter that answers before that. */
    found->listener_error = listener_error(NULL);
    found->is_in_sbxrun = found->listener_error == EBUSY;
    if (!found->listener_error && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        found->listener_error = listener_error(&(struct sock_fprog){1, &allow});

    /* Each is set first, in case a filter answers by killing. */
    struct iovec self = {&allow, sizeof allow};
    found->forbids_reading_memory = found->forbids_tracing = true;
    found->forbids_copying_descriptors = true;
    found->forbids_reading_memory = process_vm_readv(getpid(), &self, 1, &self, 1, 0) < 0;
    found->forbids_tracing = found->listener_error && ptrace(PTRACE_TRACEME, 0, 0L, 0L) < 0;
    found->forbids_copying_descriptors =
        !found->listener_error && syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno != EBADF;
    return 0;
}

/* If there can be no child, nothing is found, and the target later fails to get its listener. */
static bool probe_outer_filter(struct host_restrictions *found)
{
    _Alignas(16) char stack[16384];
    sigset_t all, before;
    sigfillset(&all);
    /* A signal would stop the traced child, for a parent that is waiting for it to exit. */
    if (sigprocmask(SIG_SETMASK, &all, &before) < 0)
        return false;
    pid_t child = clone(try_in_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK, found);
    bool has_run = child > 0 && waitpid(child, NULL, __WALL) == child;
    return sigprocmask(SIG_SETMASK, &before, NULL) == 0 && has_run;
}

/* 0 if the kernel does not have it. */
static int read_setting(const char *path)
{
    char text[16] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? (int)strtol(text, NULL, 10) : 0;
}

struct host_restrictions host_probe(bool has_landlock)
{
    static struct host_restrictions found;
    static bool is_known;
    if (is_known)
        return found;
    found.ptrace_scope = read_setting("/proc/sys/kernel/yama/ptrace_scope");
    found.has_outer_filter = prctl(PR_GET_SECCOMP) != 0;
    /* A user namespace starts with INT_MAX, and does not show the limits of those around it. */
    int networks = read_setting("/proc/sys/user/max_net_namespaces");
    found.may_refuse_network = found.has_outer_filter || networks == 0 || networks == INT_MAX;
    /* gVisor, which has no listeners, has no Landlock either. */
    is_known = (has_landlock && !found.has_outer_filter) || probe_outer_filter(&found);
    return found;
}

enum outer_protection host_outer_protection(const char *path)
{
    long answer = syscall(SYS_seccomp, FILTER_QUERY_PROTECTION, 0, path);
    return answer < 0 ? OUTER_UNPROTECTED : (enum outer_protection)answer;
}
