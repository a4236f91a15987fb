#include "sandbox/keeper_tracing.h"

#include "notify/tracer.h"

#include <sys/wait.h>

static bool is_reaping_put_off;

static bool traces(const struct keeper *keeper)
{
    return keeper->context->plan->filter.channel == FILTER_BY_TRAP;
}

bool keeper_may_reap(const struct keeper *keeper)
{
    is_reaping_put_off = traces(keeper) && (keeper->job_socket.events & POLLOUT);
    return !is_reaping_put_off;
}

void keeper_resume_reaping(const struct keeper *keeper)
{
    if (is_reaping_put_off && keeper_may_reap(keeper))
        (void)raise(SIGCHLD);
}

bool keeper_takes_stop(const struct keeper *keeper, pid_t thread, int wait_status)
{
    if (!traces(keeper) || !WIFSTOPPED(wait_status))
        return false;
    tracer_on_stop(&keeper->notifier, thread, wait_status);
    /* The next one waits for the loop's next turn, so that no flood of them delays the deadline. */
    (void)raise(SIGCHLD);
    return true;
}
