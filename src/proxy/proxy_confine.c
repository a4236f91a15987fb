/* Confines the proxy. It parses bytes from the command and runs in the host's network namespace,
 * so a bug in a parser could let the command run code outside the sandbox. Such code would have
 * no capabilities, no files (Landlock), no view of other processes (a PID namespace) and only
 * the system calls that relaying needs (seccomp). It could still open TCP connections to any
 * host, since the proxy itself enforces the host rules.
 *
 * Children inherit each restriction and none can be lifted, which fixes the order. The proxy
 * first gives up root, its capabilities and the right to write files. It then forks the look-up
 * helper, which still has to read files. Each of the two then loads its own filter, for which
 * no_new_privs must already be set. Only after that is a client's first byte read.
 *
 * References: seccomp(2), landlock(7), pid_namespaces(7).
 * Tests: tests/network.bats, tests/unit/proxy_filters_test.c */
#include "proxy/proxy.h"

#include "confine/capabilities.h"
#include "confine/idmap.h"
#include "confine/landlock.h"
#include "ns.h"
#include "util/buffer.h"
#include "util/memory.h"
#include "util/text.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW SECCOMP_RET_ALLOW
#define RELAY_SOCKET (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define MAX_CALL_NUMBER 1024

/* By name, because not every architecture has them all. */
#define COMMON_CALLS                                                                               \
    "read write close ppoll connect shutdown recvfrom sendto recvmsg sendmsg setsockopt "          \
    "getsockopt fcntl brk mmap munmap mremap madvise getrandom futex exit_group restart_syscall "  \
    "clock_gettime "
static const char relay_calls[] = COMMON_CALLS "splice accept4 pipe2 getpid";
/* What getaddrinfo() needs, and the name services that it may load. */
static const char lookup_calls[] =
    COMMON_CALLS "open openat stat lstat fstat newfstatat statx statfs fstatfs access faccessat "
                 "faccessat2 readlink readlinkat getdents64 lseek pread64 readv writev mprotect "
                 "bind getsockname getpeername sendmmsg recvmmsg poll select pselect6 "
                 "epoll_create1 epoll_ctl epoll_wait epoll_pwait uname sysinfo getpid gettid "
                 "getuid geteuid getgid getegid gettimeofday time nanosleep clock_nanosleep alarm "
                 "setitimer rt_sigaction rt_sigprocmask rt_sigreturn set_robust_list wait4";

int proxy_drop_privileges(struct error *error)
{
    /* EINVAL and EPERM: root only in a user namespace, which has no other user to become. */
    if (geteuid() == 0 && ns_become(UNPRIVILEGED_ID, UNPRIVILEGED_ID, error) < 0 &&
        error->code != EINVAL && error->code != EPERM)
        return -1;
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot confine the proxy");
    return capabilities_reduce(0, error) < 0 ? -1 : landlock_close_files(true, error);
}

/* Allows `calls` whatever their arguments, and fails with `code` what `rules` do not allow. */
static int load_filter(const char *calls, const struct bpf_rule *rules, size_t rule_count,
                       uint32_t code, struct error *error)
{
    AUTO_BUFFER struct buffer program = {0};
    bpf_add_architecture_check(&program, filter_architecture());
    for (int number = 0; number < MAX_CALL_NUMBER; number++) {
        const char *name = filter_syscall_name(number);
        if (name && is_among(name, calls))
            bpf_add_rule(&program, &(struct bpf_rule){.number = number, .action = ALLOW});
    }
    for (size_t i = 0; i < rule_count; i++)
        bpf_add_rule(&program, &rules[i]);
    bpf_add_return(&program, SECCOMP_RET_ERRNO | code);
    if (bpf_load(&program, 0) < 0)
        return fail_errno(error, "cannot load the proxy's seccomp filter");
    return 0;
}

int proxy_seal(struct error *error)
{
    /* Only TCP sockets, and SOCK_SEQPACKET pairs, which cannot be connected to anything else. */
    static const struct bpf_rule rules[] = {
        {SYS_socketpair, ALLOW, {ARGUMENT_IS(1, SOCK_SEQPACKET | SOCK_CLOEXEC)}},
        {SYS_socket, ALLOW, {ARGUMENT_IS(0, AF_INET), ARGUMENT_IS(1, RELAY_SOCKET)}},
        {SYS_socket, ALLOW, {ARGUMENT_IS(0, AF_INET6), ARGUMENT_IS(1, RELAY_SOCKET)}},
    };
    if (landlock_close_files(false, error) < 0)
        return -1;
    return load_filter(relay_calls, rules, COUNT_OF(rules), EPERM, error);
}

int proxy_seal_lookups(struct error *error)
{
    static const struct bpf_rule rules[] = {
        {SYS_socket, ALLOW, {ARGUMENT_IS(0, AF_INET)}},
        {SYS_socket, ALLOW, {ARGUMENT_IS(0, AF_INET6)}},
        {SYS_socket, ALLOW, {ARGUMENT_IS(0, AF_UNIX)}},
        /* To sort its answers, the C library asks which addresses the host has. */
        {SYS_socket, ALLOW, {ARGUMENT_IS(0, AF_NETLINK), ARGUMENT_IS(2, NETLINK_ROUTE)}},
        {SYS_ioctl, ALLOW, {ARGUMENT_IS(1, FIONREAD)}},
        {SYS_ioctl, ALLOW, {ARGUMENT_IS(1, SIOCGIFINDEX)}},
        /* The two forms of fork(). */
        {SYS_clone, ALLOW, {ARGUMENT_IS(0, CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD)}},
        {SYS_clone, ALLOW, {ARGUMENT_IS(0, SIGCHLD)}},
    };
    /* After ENOSYS, a library tries an older way. */
    return load_filter(lookup_calls, rules, COUNT_OF(rules), ENOSYS, error);
}
