/* One command in a sandbox of its own. The result waits until the sandbox is gone. */
#include "run/sandbox_private.h"

#include "base/memory.h"
#include "run/changes.h"
#include "run/job_private.h"

#include <sys/socket.h>

/* Init has nothing left to do but clean up. This is for one that hangs in the kernel. */
#define CLEANUP_PATIENCE_MS 10000

static void on_control(void *owner, short events)
{
    (void)events;
    struct sandbox *sandbox = owner;
    AUTO_MESSAGE struct message message;
    /* Failures come over the job's channel too. */
    if (message_receive(sandbox->control.fd, &message, MSG_DONTWAIT) <= 0)
        sandbox->control.events = 0;
    else if (message.type == MSG_READY)
        watchdog_equip(sandbox, &message);
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The keeper knows only the largest single process, and the time of those that were waited for. */
static void add_outside_view(const struct sandbox *sandbox, struct result *result)
{
    const struct cgroup *cgroup = &sandbox->interior.cgroup;
    result->cpu_ms = larger(result->cpu_ms, cgroup_cpu_ms(cgroup));
    result->peak_memory_bytes =
        larger(larger(result->peak_memory_bytes, cgroup_peak_memory(cgroup)),
               sandbox->watchdog.peak_memory);
    /* The kernel may have picked init itself. */
    bool is_unexplained =
        result->status == STATUS_SIGNALED || result->status == STATUS_SETUP_FAILED;
    if (is_unexplained && cgroup_oom_kills(cgroup))
        verdict_out_of_memory(result, &sandbox->interior.plan->policy);
}

static void on_init_exit(void *owner, short events)
{
    (void)events;
    struct sandbox *sandbox = owner;
    struct job *job = sandbox->jobs[0];
    gateway_drain(sandbox->gateway);
    add_outside_view(sandbox, job_result(job));
    if (sandbox->interior.workspace)
        changes_add_final(job_result(job), &sandbox->venue, sandbox->interior.workspace);
    sandbox_destroy(sandbox);
    job_deliver(job);
}

static void kill_init(void *owner)
{
    sandbox_kill(owner);
}

static void on_job_over(void *context, struct job *job)
{
    (void)job;
    struct sandbox *sandbox = context;
    sandbox->control.events = 0;
    watch_start(&sandbox->init_exit, sandbox->loop, sandbox->init_exit.fd, POLLIN, on_init_exit,
                sandbox);
    timer_start(&sandbox->timer, sandbox->loop, CLEANUP_PATIENCE_MS, kill_init, sandbox);
}

struct job *run_start(struct loop *loop, struct plan *plan, const struct job_spec *spec)
{
    struct failure failure;
    plan = plan ? plan_share(plan) : plan_create(spec->policy, &failure.error);
    if (!plan)
        return job_refuse(loop, spec, STATUS_INVALID_POLICY, failure.error.text);
    struct sandbox *sandbox = sandbox_launch(loop, plan, false, &failure);
    plan_release(plan);
    if (!sandbox)
        return job_refuse(loop, spec, failure.status, failure.error.text);

    struct job *job = job_start(loop, &sandbox->venue, sandbox->keeper, spec);
    sandbox->keeper = -1;
    sandbox->jobs = allocate(sizeof(struct job *));
    sandbox->jobs[sandbox->job_count++] = job;
    job_set_epilogue(job, on_job_over, sandbox);
    if (sandbox->interior.limits.watches_memory)
        watch_start(&sandbox->control, loop, sandbox->control.fd, POLLIN, on_control, sandbox);
    return job;
}
