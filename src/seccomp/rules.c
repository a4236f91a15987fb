/* Where a system call is denied. Namespaces and Landlock say what a command may touch, but leave it
 * the whole of the kernel's interface, where most escapes begin. The seccomp filter allows the
 * calls that seccomp/syscalls.c lists, and the table below restricts those by their arguments.
 *
 * The filter is an allow-list, written as its complement: every number that is not allowed gets a
 * rule. Numbers that this build does not know must therefore be refused first, or a call that a
 * later kernel adds would get through. This form has a third of the instructions, and the time that
 * the kernel takes to load a filter grows with its length.
 *
 * References: seccomp(2), and those beside each rule.
 * Tests: tests/guard-kernel.bats, tests/unit/filter_test.c */
#include "seccomp/rules.h"

#include "seccomp/libseccomp.h"
#include "seccomp/syscalls.h"
#include "util/memory.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define DENY SCMP_ACT_ERRNO(FILTER_REPORTED | EPERM)
#define QUIETLY(code) SCMP_ACT_ERRNO(code)
#define ASK SCMP_ACT_TRACE(EPERM)
#define OBSERVE SCMP_ACT_TRACE(0)
#define DENY_NETWORK SCMP_ACT_ERRNO(FILTER_REPORTED | EACCES)
/* ENOSYS makes a program fall back on an older call, as it would on an older kernel. */
#define UNKNOWN_CALL (SECCOMP_RET_ERRNO | ENOSYS)

/* The kernel ignores the upper half of an int argument, so a command could set bits there to slip
 * past a 64-bit comparison (seccomp(2)). These compare the lower half alone. */
#define IS(index, value) BITS(index, 0xFFFFFFFF, value)
#define HAS(index, bits) BITS(index, bits, bits)
#define BITS(index, mask, value)                                                                   \
    {                                                                                              \
        (index), SCMP_CMP_MASKED_EQ, (mask), (value)                                               \
    }
#define NOT(index, value)                                                                          \
    {                                                                                              \
        (index), SCMP_CMP_NE, (value), 0                                                           \
    }
#define ABOVE(index, value)                                                                        \
    {                                                                                              \
        (index), SCMP_CMP_GT, (value), 0                                                           \
    }

#define NO_SETID(index) BITS(index, S_ISUID | S_ISGID, 0)

/* As narrow as sem_open() and shm_open() allow, and apart from every rule that denies. */
#define OPENS_OBJECT(flag) BITS(2, (flag) | O_ACCMODE, (flag) | O_RDWR)
#ifdef __x86_64__
#define LINK_AND_UNLINK "link unlink"
#else
#define LINK_AND_UNLINK "link unlink linkat unlinkat"
#endif

#ifndef F_SETDELEG
#define F_SETDELEG (F_SETLEASE + 16)
#endif

#define X32_CALLS 0x40000000U
#define O_TMPFILE_BIT (O_TMPFILE & ~O_DIRECTORY)

/* Applies to calls that the preset allows. One with no condition settles the call. */
struct rule {
    unsigned traits; /* all of which must be asked for */
    uint32_t action;
    const char *names;
    struct scmp_arg_cmp conditions[2];
};

static const struct rule guards[] = {
    /* In a new user namespace the command would hold every capability, and with them reach kernel
     * code that is otherwise closed to it (user_namespaces(7)). clone3 is refused outright, because
     * its flags are in memory, which a filter cannot read. */
    {0, DENY, "clone unshare", {HAS(0, CLONE_NEWUSER)}},
    /* With the keeper gone, a listener of the command's own could let any asked call through. */
    {0, QUIETLY(EBUSY), "seccomp", {HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)}},
    {0, ASK, "seccomp", {IS(0, FILTER_QUERY_PROTECTION), IS(1, 0)}},
    /* TIOCSTI pushes bytes into a terminal's input queue, so a command could type a line that the
     * caller's shell runs after the sandbox ends (ioctl_tty(2), CVE-2017-5226). TIOCLINUX does the
     * same on a virtual console, by pasting a selection (ioctl_console(2)). */
    {0, DENY, "ioctl", {IS(1, TIOCSTI)}},
    {0, DENY, "ioctl", {IS(1, TIOCLINUX)}},

    /* Every socket family except Unix (1), IP (2 and 10) and netlink (16). The others are rarely
     * audited, and vsock reaches the hypervisor from any network namespace (vsock(7)). */
    {0, DENY, "socket", {IS(0, 3)}},
    {0, DENY, "socket", {BITS(0, 0xFFFFFFFC, 4)}},
    {0, DENY, "socket", {BITS(0, 0xFFFFFFFE, 8)}},
    {0, DENY, "socket", {IS(0, 11)}},
    {0, DENY, "socket", {BITS(0, 0xFFFFFFFC, 12)}},
    {0, DENY, "socket socketpair", {ABOVE(0, AF_NETLINK)}},
    {0, QUIETLY(EPROTONOSUPPORT), "socket", {IS(0, AF_NETLINK), NOT(2, 0)}},

    /* A setuid or setgid file left in the workdir would give the caller's identity to whoever runs
     * it on the host. The keeper lets directories have the bits, where they are harmless. */
    {0, ASK, "chmod fchmod", {HAS(1, S_ISUID)}},
    {0, ASK, "chmod fchmod", {HAS(1, S_ISGID)}},
    {0, ASK, "fchmodat fchmodat2", {HAS(2, S_ISUID)}},
    {0, ASK, "fchmodat fchmodat2", {HAS(2, S_ISGID)}},
    {0, DENY, "creat mknod", {HAS(1, S_ISUID)}},
    {0, DENY, "creat mknod", {HAS(1, S_ISGID)}},
    {0, DENY, "mknodat", {HAS(2, S_ISUID)}},
    {0, DENY, "mknodat", {HAS(2, S_ISGID)}},
    {0, DENY, "open", {HAS(1, O_CREAT), HAS(2, S_ISUID)}},
    {0, DENY, "open", {HAS(1, O_CREAT), HAS(2, S_ISGID)}},
    {0, DENY, "open", {HAS(1, O_TMPFILE_BIT), HAS(2, S_ISUID)}},
    {0, DENY, "open", {HAS(1, O_TMPFILE_BIT), HAS(2, S_ISGID)}},
    {0, DENY, "openat", {HAS(2, O_CREAT), HAS(3, S_ISUID)}},
    {0, DENY, "openat", {HAS(2, O_CREAT), HAS(3, S_ISGID)}},
    {0, DENY, "openat", {HAS(2, O_TMPFILE_BIT), HAS(3, S_ISUID)}},
    {0, DENY, "openat", {HAS(2, O_TMPFILE_BIT), HAS(3, S_ISGID)}},

    /* The command could starve init by lowering its limits, or take back the CPUs that --cpus took
     * away. */
    {0, ASK, "prlimit64", {NOT(0, 0), NOT(2, 0)}},
    {0, ASK, "sched_setaffinity", {{0}}},

    /* A Unix socket of the host's, such as Docker's or D-Bus's, runs commands outside. A datagram
     * socket can send to any path without connecting (unix(7)), and SOCK_RAW makes one too. */
    {FILTER_UNIX_SOCKETS, ASK, "connect", {{0}}},
    {FILTER_UNIX_SOCKETS, QUIETLY(EACCES), "socket", {IS(0, AF_UNIX), BITS(1, 0xE, SOCK_DGRAM)}},
    {FILTER_UNIX_SOCKETS, ASK, "socketpair", {IS(0, AF_UNIX), BITS(1, 0xE, SOCK_DGRAM)}},
    /* So that a blocked connection is reported, and an allowed one goes to the proxy. */
    {0, OBSERVE, "connect", {{0}}},

    {FILTER_NO_INTERNET, DENY_NETWORK, "socket", {IS(0, AF_INET)}},
    {FILTER_NO_INTERNET, DENY_NETWORK, "socket", {IS(0, AF_INET6)}},
    {FILTER_NO_INTERNET, QUIETLY(EPROTONOSUPPORT), "socket", {IS(0, AF_NETLINK)}},

    /* Landlock does not govern modes, owners, times, attributes, priorities or System V IPC. */
    {FILTER_HOST_VIEW, ASK, FILTER_METADATA_CALLS " setpriority ioprio_set", {{0}}},
    {FILTER_HOST_VIEW, ASK, "sched_setparam sched_setscheduler sched_setattr", {NOT(0, 0)}},
    {FILTER_HOST_VIEW, QUIETLY(EOPNOTSUPP), FILTER_ATTRIBUTE_CALLS, {{0}}},
    {FILTER_HOST_VIEW,
     DENY,
     "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
     "mq_unlink truncate64",
     {{0}}},
    {FILTER_HOST_VIEW, DENY, "ioctl", {IS(1, FS_IOC_SETFLAGS)}},
    {FILTER_HOST_VIEW, DENY, "ioctl", {IS(1, FS_IOC_FSSETXATTR)}},
    /* Before ABI 3, O_TRUNC empties a file that is not opened for writing. */
    {FILTER_HOST_VIEW, DENY, "open", {BITS(1, O_ACCMODE | O_TRUNC, O_TRUNC)}},
    {FILTER_HOST_VIEW, DENY, "openat", {BITS(2, O_ACCMODE | O_TRUNC, O_TRUNC)}},
    /* Landlock lets any file or device be opened for neither reading nor writing, but for ioctl. */
    {FILTER_HOST_VIEW, DENY, "open", {HAS(1, O_ACCMODE)}},
    {FILTER_HOST_VIEW, DENY, "openat", {HAS(2, O_ACCMODE)}},

    /* How the C library opens a terminal's other end, and what is in /dev/shm. */
    {FILTER_HOST_VIEW, OBSERVE, "ioctl", {IS(1, TIOCGPTPEER)}},
    {FILTER_HOST_VIEW, OBSERVE, "openat", {OPENS_OBJECT(O_NOFOLLOW), NO_SETID(3)}},
    {FILTER_HOST_VIEW, OBSERVE, "openat", {OPENS_OBJECT(O_EXCL), NO_SETID(3)}},
    {FILTER_HOST_VIEW, OBSERVE, LINK_AND_UNLINK, {{0}}},
    /* A delegation would make the keeper wait in those. The error is an older kernel's. */
    {FILTER_HOST_VIEW, QUIETLY(EINVAL), "fcntl", {IS(1, F_SETDELEG)}},

    /* Signals to the host's processes. Whoever is made a descriptor's owner gets signals too. */
    {FILTER_SIGNALS, ASK, "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", {{0}}},
    {FILTER_SIGNALS, QUIETLY(ENOSYS), "pidfd_send_signal", {{0}}},
    {FILTER_SIGNALS, ASK, "fcntl", {IS(1, F_SETOWN)}},
    {FILTER_SIGNALS, DENY, "fcntl", {IS(1, F_SETOWN_EX)}},
    {FILTER_SIGNALS, DENY, "ioctl", {IS(1, FIOSETOWN)}},
    {FILTER_SIGNALS, DENY, "ioctl", {IS(1, SIOCSPGRP)}},

    {FILTER_NO_MEMFD, QUIETLY(ENOSYS), "memfd_create", {{0}}},
};

static bool applies(const struct rule *rule, const struct filter_request *request, const char *name)
{
    return (rule->traits & ~request->traits) == 0 && is_among(name, rule->names);
}

static void add_guards(struct rules *rules, const struct filter_request *request, const char *name)
{
    for (const struct rule *rule = guards; rule < guards + COUNT_OF(guards); rule++) {
        if (applies(rule, request, name) && !rule->conditions[0].op) {
            rules_add(rules, rule->action, name, 0, NULL);
            return;
        }
    }
    for (const struct rule *rule = guards; rule < guards + COUNT_OF(guards); rule++)
        if (applies(rule, request, name))
            rules_add(rules, rule->action, name, rule->conditions[1].op ? 2 : 1, rule->conditions);
}

static void add_call(struct rules *rules, const struct filter_request *request, const char *name)
{
    bool is_named = strlist_has(&request->allow, name);
    if (strlist_has(&request->deny, name))
        rules_add(rules, DENY, name, 0, NULL);
    else if (!is_named && !syscall_is_allowed(name, request->syscalls))
        rules_add(rules, syscall_is_probe(name) ? QUIETLY(ENOSYS) : DENY, name, 0, NULL);
    else if (!is_named || !is_among(name, "clone unshare"))
        add_guards(rules, request, name);
}

int filter_compile(const struct filter_request *request, struct buffer *out, struct error *error)
{
    struct rules rules;
    if (rules_start(&rules, request->architecture, SCMP_ACT_ALLOW, error) < 0)
        return -1;
    bpf_add_load_number(out);
    uint32_t first_unknown = 0;
    for (uint32_t number = 0; number < MAX_SYSCALL_NUMBER; number++) {
        AUTO_FREE char *name = rules_syscall_name(request->architecture, (int)number);
        if (!name)
            continue;
        if (first_unknown < number)
            bpf_add_range(out, first_unknown, number, UNKNOWN_CALL);
        first_unknown = number + 1;
        add_call(&rules, request, name);
    }
    bpf_add_range(out, first_unknown, X32_CALLS, UNKNOWN_CALL);
    return rules_finish(&rules, out, error);
}
