/* The proxy ends up with no capabilities, no files, and only the system calls that relaying needs.
 * The PID namespace that it was born in hides every other process. */
#include "net/proxy.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "confine/capabilities.h"
#include "confine/idmap.h"
#include "confine/landlock.h"
#include "ns.h"

#include <errno.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(value, taken, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, taken, otherwise)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

static const unsigned needed_calls[] = {
    SYS_splice,        SYS_ppoll,     SYS_read,       SYS_write,      SYS_close,
    SYS_accept4,       SYS_connect,   SYS_shutdown,   SYS_recvfrom,   SYS_sendto,
    SYS_recvmsg,       SYS_sendmsg,   SYS_setsockopt, SYS_getsockopt, SYS_pipe2,
    SYS_fcntl,         SYS_brk,       SYS_mmap,       SYS_munmap,     SYS_mremap,
    SYS_madvise,       SYS_getrandom, SYS_futex,      SYS_exit_group, SYS_restart_syscall,
    SYS_clock_gettime,
};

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

int proxy_seal(struct error *error)
{
    const struct sock_filter start[] = {LOAD(arch), IF(filter_architecture(), 1, 0),
                                        RETURN(SECCOMP_RET_KILL_PROCESS), LOAD(nr)};
    /* Only TCP sockets, and pairs of the kind that cannot be pointed at anything else. */
    const struct sock_filter sockets[] = {
        IF(SYS_socketpair, 0, 2),
        LOAD(args[1]),
        IF(SOCK_SEQPACKET | SOCK_CLOEXEC, 6, 7),
        IF(SYS_socket, 0, 6),
        LOAD(args[1]),
        IF(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, 4),
        LOAD(args[0]),
        IF(AF_INET, 1, 0),
        IF(AF_INET6, 0, 1),
        RETURN(SECCOMP_RET_ALLOW),
        RETURN(SECCOMP_RET_ERRNO | EPERM),
    };
    AUTO_BUFFER struct buffer code = {0};
    buffer_add(&code, start, sizeof start);
    for (size_t i = 0; i < COUNT_OF(needed_calls); i++) {
        const struct sock_filter allow[] = {IF(needed_calls[i], 0, 1), RETURN(SECCOMP_RET_ALLOW)};
        buffer_add(&code, allow, sizeof allow);
    }
    buffer_add(&code, sockets, sizeof sockets);
    struct sock_fprog program = {(unsigned short)(code.length / sizeof *start),
                                 (struct sock_filter *)code.data};
    if (landlock_close_files(false, error) < 0)
        return -1;
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
        return fail_errno(error, "cannot load the proxy's seccomp filter");
    return 0;
}
