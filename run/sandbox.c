/* A live sandbox: one that stays, and takes any number of commands. */
#include "run/sandbox_private.h"

#include "base/io.h"
#include "base/memory.h"
#include "run/job_private.h"
#include "run/measure.h"

static int request_keeper(struct sandbox *sandbox, struct error *error)
{
    int ends[2];
    if (message_pair(ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    if (message_send(sandbox->control.fd, MSG_ADD_KEEPER, NULL, 0, &theirs, 1) < 0)
        return fail_errno(error, "the sandbox has ended");
    return take_fd(&ours);
}

/* One keeper always stands ready, with a target that has loaded its filter: half of what a command
 * costs is then paid before it is asked for. If that fails, so will the next request. */
static void prepare_spare(struct sandbox *sandbox)
{
    struct error ignored;
    sandbox->keeper = request_keeper(sandbox, &ignored);
}

int sandbox_take_keeper(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->is_paused)
        return fail(error, "the sandbox is paused (resume it first)");
    /* A command may have killed the spare. */
    struct pollfd spare = {.fd = sandbox->keeper};
    if (poll(&spare, 1, 0) != 0)
        close_fd(&sandbox->keeper);
    int keeper = sandbox->keeper >= 0 ? take_fd(&sandbox->keeper) : request_keeper(sandbox, error);
    if (keeper >= 0)
        prepare_spare(sandbox);
    return keeper;
}

static void on_init_exit(void *owner, short events)
{
    (void)events;
    struct sandbox *sandbox = owner;
    sandbox->init_exit.events = 0;
    if (sandbox->observer && sandbox->observer->ended)
        sandbox->observer->ended(sandbox->owner);
}

struct sandbox *sandbox_open(struct loop *loop, const struct policy *policy,
                             const struct sandbox_observer *observer, void *owner,
                             struct result *failure)
{
    struct failure cause = {.status = STATUS_INVALID_POLICY};
    struct plan *plan = plan_create(policy, &cause.error);
    struct sandbox *sandbox = plan ? sandbox_launch(loop, plan, true, &cause) : NULL;
    plan_release(plan);
    if (!sandbox) {
        result_fail(failure, cause.status, "%s", cause.error.text);
        return NULL;
    }
    sandbox->observer = observer;
    sandbox->owner = owner;
    watch_start(&sandbox->init_exit, loop, sandbox->init_exit.fd, POLLIN, on_init_exit, sandbox);
    prepare_spare(sandbox);
    return sandbox;
}

void sandbox_drain_denials(struct sandbox *sandbox)
{
    gateway_drain(sandbox->gateway);
}

static void on_job_over(void *context, struct job *job)
{
    struct sandbox *sandbox = context;
    sandbox_drain_denials(sandbox);
    for (size_t i = 0; i < sandbox->job_count; i++)
        if (sandbox->jobs[i] == job)
            sandbox->jobs[i] = sandbox->jobs[--sandbox->job_count];
    job_deliver(job);
}

struct job *sandbox_run(struct sandbox *sandbox, const struct job_spec *spec)
{
    struct error error;
    int keeper = sandbox_take_keeper(sandbox, &error);
    if (keeper < 0)
        return job_refuse(sandbox->loop, spec, STATUS_SETUP_FAILED, error.text);
    struct job *job = job_start(sandbox->loop, &sandbox->venue, keeper, spec);
    sandbox->jobs = reallocate(sandbox->jobs, sandbox->job_count + 1, sizeof(struct job *));
    sandbox->jobs[sandbox->job_count++] = job;
    job_set_epilogue(job, on_job_over, sandbox);
    return job;
}

const struct venue *sandbox_venue(const struct sandbox *sandbox)
{
    return &sandbox->venue;
}

struct usage sandbox_usage(const struct sandbox *sandbox)
{
    struct tree_usage usage = measure_in_detail(sandbox->init, PRECISE);
    AUTO_PIDLIST struct pidlist keepers = {0};
    process_children(sandbox->init, &keepers);
    uint64_t helpers = keepers.count + (sandbox->keeper >= 0);
    return (struct usage){usage.cpu_ms, measured_memory(&usage, watchdog_memory_in_files(sandbox)),
                          usage.processes > helpers ? usage.processes - helpers : 0};
}

int sandbox_freeze(struct sandbox *sandbox, bool frozen, struct error *error)
{
    if (!sandbox->init_exit.events)
        return fail(error, "the sandbox has ended");
    sandbox->is_paused = frozen;
    freezer_set(&sandbox->freezer, frozen);
    for (size_t i = 0; i < sandbox->job_count; i++)
        job_hold_deadline(sandbox->jobs[i], frozen);
    return 0;
}

void sandbox_close(struct sandbox *sandbox)
{
    for (size_t i = 0; i < sandbox->job_count; i++) {
        job_set_epilogue(sandbox->jobs[i], NULL, NULL);
        job_cancel(sandbox->jobs[i], SIGKILL);
    }
    sandbox_destroy(sandbox);
}
