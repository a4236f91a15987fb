/* Decides by their registers the calls that no keeper can examine, where that is safe.
 *
 * Before Landlock ABI 9 only the keeper can tell a host's Unix socket from the command's own, so it
 * makes every connect(), and without it even TCP would fail. Here the command gets no unconnected
 * Unix socket instead, and then connect() can reach nothing that its network does not have. The
 * ends of a stream socketpair() stay connected for life, and cannot be pointed elsewhere.
 *
 * References: unix(7), and EISCONN in connect(2).
 * Tests: tests/hosts.bats, and tests/guard-sockets.bats under `make test-hosts` */
#include "seccomp/unmediated.h"

#include "seccomp/filter.h"
#include "util/memory.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define ALLOW SECCOMP_RET_ALLOW
#define REFUSE (SECCOMP_RET_ERRNO | EACCES)
#define IOPRIO_WHO_PROCESS 1

/* An ID of 0 means the caller or its process group, which has only the command's processes. */
static const struct bpf_rule on_itself[] = {
    {SYS_kill, ALLOW, {ARGUMENT_IS(0, 0)}},
    {SYS_setpriority, ALLOW, {ARGUMENT_IS(0, PRIO_PROCESS), ARGUMENT_IS(1, 0)}},
    {SYS_ioprio_set, ALLOW, {ARGUMENT_IS(0, IOPRIO_WHO_PROCESS), ARGUMENT_IS(1, 0)}},
};

void filter_add_unmediated(unsigned traits, bool has_fixed_cpus, struct buffer *code)
{
    if (traits & FILTER_UNIX_SOCKETS) {
        bpf_chain(code);
        bpf_add_rule(code, &(struct bpf_rule){SYS_socket, REFUSE, {ARGUMENT_IS(0, AF_UNIX)}});
        bpf_add_return(code, ALLOW);
    }
    bpf_chain_action(code, FILTER_ASK);
    if (traits & FILTER_UNIX_SOCKETS) {
        bpf_add_rule(code, &(struct bpf_rule){.number = SYS_connect, .action = ALLOW});
        bpf_add_rule(code, &(struct bpf_rule){.number = SYS_socketpair, .action = REFUSE});
    }
    for (size_t i = 0; i < COUNT_OF(on_itself); i++)
        bpf_add_rule(code, &on_itself[i]);
    if (!has_fixed_cpus)
        bpf_add_rule(code, &(struct bpf_rule){SYS_sched_setaffinity, ALLOW, {ARGUMENT_IS(0, 0)}});
    bpf_add_return(code, FILTER_ASK);
}
