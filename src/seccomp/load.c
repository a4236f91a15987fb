/* Puts the target under its filter, with a listener through which the keeper answers calls.
 *
 * A filter is inherited by every descendant and can never be removed. Loading one needs
 * no_new_privs, so the capabilities are dropped first. The listener must reach the keeper and be
 * closed before exec: a command that held it could let its own notified calls through.
 *
 * References: seccomp(2), seccomp_unotify(2).
 * Tests: tests/guard-kernel.bats, tests/privilege.bats */
#include "seccomp/filter.h"

#include "util/message.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/syscall.h>

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

/* The sendmsg token. The listener exists only once the filter is loaded, and the target must then
 * send it to the keeper, or say why exec failed. But a policy's own filter may forbid sendmsg
 * (--deny-syscall, --seccomp). Were that a notified call, the target would wait for ever for a
 * keeper that has no listener yet.
 *
 * So such a filter starts with one more rule: a sendmsg goes through if its sixth argument, which
 * the kernel ignores, is this random 64-bit number. The command cannot learn the number, since exec
 * replaces the target's memory and reading a filter back takes CAP_SYS_ADMIN on the host. The stock
 * filters allow sendmsg, and need no token. */
static int add_sendmsg_token(struct buffer *code)
{
    uint64_t token;
    if (getrandom(&token, sizeof token, 0) != (ssize_t)sizeof token)
        return -1;
    bpf_add_rule(code,
                 &(struct bpf_rule){SYS_sendmsg,
                                    SECCOMP_RET_ALLOW,
                                    {{ARGUMENT_LOW(5), UINT32_MAX, (uint32_t)token},
                                     {ARGUMENT_HIGH(5), UINT32_MAX, (uint32_t)(token >> 32)}}});
    message_use_token(token);
    return 0;
}

/* See seccomp/filter.h for the two actions that are ours. */
static bool needs_keeper(uint32_t action)
{
    uint32_t kind = action & SECCOMP_RET_ACTION_FULL;
    return kind == SECCOMP_RET_TRACE || (kind == SECCOMP_RET_ERRNO && (action & FILTER_REPORTED));
}

static uint32_t action_with_listener(uint32_t action)
{
    return needs_keeper(action) ? SECCOMP_RET_USER_NOTIF : action;
}

static bool goes_on_without_keeper(uint32_t action)
{
    return (action & ~FILTER_REPORTED) == SECCOMP_RET_TRACE;
}

static uint32_t action_without_keeper(uint32_t action)
{
    uint32_t code = action & SECCOMP_RET_DATA & ~FILTER_REPORTED;
    if (!needs_keeper(action))
        return action;
    return goes_on_without_keeper(action) ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | code;
}

bool filter_traps(uint32_t action)
{
    return needs_keeper(action) && !goes_on_without_keeper(action);
}

static uint32_t action_with_tracer(uint32_t action)
{
    return filter_traps(action) ? SECCOMP_RET_TRAP | FILTER_TRAP_MARK
                                : action_without_keeper(action);
}

/* The first `start` bytes of `code` stay in front of the filter. */
static int load(const struct filter *filter, struct buffer *code, size_t start, unsigned long flags)
{
    static uint32_t (*const actions[])(uint32_t) = {[FILTER_BY_LISTENER] = action_with_listener,
                                                    [FILTER_BY_TRAP] = action_with_tracer,
                                                    [FILTER_BY_NOTHING] = action_without_keeper};
    buffer_resize(code, start);
    buffer_add(code, filter->program, filter->length * sizeof *filter->program);
    bpf_replace_actions(code, actions[filter->channel]);
    return bpf_load(code, flags);
}

int filter_enter(const struct filter *filter, int *listener, struct error *error)
{
    AUTO_BUFFER struct buffer code = {0};
    if (!filter->is_stock && add_sendmsg_token(&code) < 0)
        return fail_errno(error, "cannot get random bytes");
    size_t start = code.length;
    *listener = -1;
    if (filter->channel != FILTER_BY_LISTENER)
        return load(filter, &code, start, 0) < 0
                   ? fail_errno(error, "cannot load the seccomp filter")
                   : 0;
    /* Since Linux 5.19 a signal need not restart a call that the keeper is already making. */
    *listener = load(filter, &code, start,
                     SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    if (*listener < 0 && errno == EINVAL)
        *listener = load(filter, &code, start, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    return *listener < 0 ? fail_errno(error, "cannot load the seccomp filter") : 0;
}
