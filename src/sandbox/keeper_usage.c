/* The keeper's account of what a job used, and of the limits that it passed unnoticed. */
#include "sandbox/keeper.h"

#include "measure/measure.h"
#include "sandbox/peak_memory.h"
#include "util/number.h"

#include <sys/statfs.h>
#include <unistd.h>

#define SHORTEST_CPU_CHECK_MS 20
#define LONGEST_CPU_CHECK_MS 1000

/* The watchdog enforces the sandbox's CPU time, but does not know of one job's lower limit. */
static bool has_own_cpu_time(const struct keeper *keeper)
{
    return keeper->context->is_live &&
           keeper->start.cpu_time_ms < keeper->context->plan->policy.cpu_time_ms;
}

static void check_cpu_time(void *owner)
{
    struct keeper *keeper = owner;
    if (!has_own_cpu_time(keeper))
        return;
    uint64_t left_ms =
        excess(keeper->start.cpu_time_ms, measure_in_detail(getpid(), NO_MEMORY).cpu_ms);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t wait_ms = smaller(left_ms / (uint64_t)(cpus > 0 ? cpus : 1), LONGEST_CPU_CHECK_MS);
    if (left_ms) {
        timer_start(&keeper->cpu_check, keeper->loop, larger(wait_ms, SHORTEST_CPU_CHECK_MS),
                    check_cpu_time, keeper);
    } else {
        keeper->ending.verdict = VERDICT_CPU_TIME;
        keeper->is_done = true;
    }
}

/* The sandbox's counters may include earlier jobs. */
void keeper_note_start(struct keeper *keeper)
{
    if (keeper->context->is_live) {
        keeper->context->shared->jobs_started++;
        keeper->jobs_ended_before = keeper->context->shared->jobs_ended;
        timer_start(&keeper->cpu_check, keeper->loop, SHORTEST_CPU_CHECK_MS, check_cpu_time,
                    keeper);
    }
    keeper->oom_kills_before = cgroup_oom_kills(&keeper->context->cgroup);
    keeper->refused_forks_before = cgroup_refused_forks(&keeper->context->cgroup);
}

void keeper_note_peak(struct keeper *keeper, const struct rusage *usage)
{
    keeper->ending.peak_memory_bytes =
        larger(keeper->ending.peak_memory_bytes, peak_memory_of(keeper->context, usage));
}

static uint64_t cpu_ms_of(const struct rusage *usage)
{
    return (uint64_t)((usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000 +
                      (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1000);
}

/* A build that passed a limit unnoticed ends the job too, so that the result names its stage. */
void keeper_check_build(struct keeper *keeper, const struct rusage *usage)
{
    const struct policy *policy = &keeper->context->plan->policy;
    if (keeper->context->limits.watches_memory && keeper->ending.peak_memory_bytes > policy->memory)
        keeper->ending.verdict = VERDICT_MEMORY;
    else if (cpu_ms_of(usage) >
             (has_own_cpu_time(keeper) ? keeper->start.cpu_time_ms : policy->cpu_time_ms))
        keeper->ending.verdict = VERDICT_CPU_TIME;
    keeper->is_done = keeper->is_done || keeper->ending.verdict != VERDICT_NONE;
}

void keeper_measure_ending(struct keeper *keeper)
{
    const struct child_context *context = keeper->context;
    struct ending *ending = &keeper->ending;
    ending->time_us = keeper->exited_us ?: now_us();
    struct rusage usage;
    if (getrusage(RUSAGE_CHILDREN, &usage) == 0) {
        ending->cpu_ms = cpu_ms_of(&usage);
        keeper_note_peak(keeper, &usage);
    }
    struct statfs temp;
    ending->filled_temp = context->staging >= 0 && fstatfs(context->staging, &temp) == 0 &&
                          temp.f_blocks && temp.f_bavail == 0;
    if (cgroup_refused_forks(&context->cgroup) > keeper->refused_forks_before)
        ending->hit_process_limit = true;
    ending->lost_process_to_oom = cgroup_oom_kills(&context->cgroup) > keeper->oom_kills_before;
    bool was_alone =
        !context->is_live || context->shared->jobs_started == keeper->jobs_ended_before + 1;
    if (context->is_live)
        context->shared->jobs_ended++;
    /* Beside other jobs, the victim may have been one of theirs. */
    if (ending->lost_process_to_oom && (was_alone || ending->wait_status != 0))
        ending->verdict = VERDICT_MEMORY;
    peak_memory_complete(context, ending);
    if (has_own_cpu_time(keeper))
        ending->cpu_time_limit_ms = keeper->start.cpu_time_ms;
}
