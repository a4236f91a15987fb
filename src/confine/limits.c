/* Chooses how each limit is enforced, and sets those that a process sets on itself.
 *
 * These stop a command from filling the process table or a disk where there is no cgroup. The hard
 * limit is lowered with the soft one, and cannot be raised again without a capability on the host.
 * RLIMIT_AS is never used: it counts address space, of which Node, the JVM and Go reserve
 * gigabytes.
 *
 * References: getrlimit(2), sched_setaffinity(2).
 * Tests: tests/limits.bats */
#include "confine/limits.h"

#include "util/io.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Room for what the user may start outside while the run lasts. */
#define PROCESS_SLACK 1024

static const char *choose_for_pids(struct limits *limits, const struct plan *plan, unsigned helpers)
{
    uint64_t pids = plan->policy.pids;
    /* The kernel exempts the host's root from the rlimit. */
    if (geteuid() == 0 && !plan->choice.maps_root) {
        limits->watches_pids = true;
        return "watchdog";
    }
    limits->process_rlimit = pids + helpers;
    if (plan_has_namespaces(plan))
        return "rlimit";
    /* Without a user namespace the rlimit counts all that the user runs, which comes and goes. That
     * serves for the default, but behind a limit that was asked for it is only a backstop. */
    struct sysinfo system;
    limits->watches_pids = pids != POLICY_DEFAULT_PIDS;
    limits->process_rlimit +=
        (sysinfo(&system) == 0 ? system.procs : 0) + (limits->watches_pids ? PROCESS_SLACK : 0);
    return limits->watches_pids ? "watchdog" : "rlimit";
}

/* Starts from a different CPU each time, so that sandboxes do not all crowd onto the first. */
static int choose_cpus(struct limits *limits, uint64_t millicpus, struct error *error)
{
    static unsigned turn;
    if (sched_getaffinity(0, sizeof limits->cpus, &limits->cpus) < 0)
        return fail_errno(error, "--cpus: cannot read the CPU affinity");
    uint64_t available = (uint64_t)CPU_COUNT(&limits->cpus), wanted = (millicpus + 999) / 1000;
    uint64_t position = (uint64_t)getpid() + turn++;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &limits->cpus) && position++ % available >= wanted)
            CPU_CLR(cpu, &limits->cpus);
    limits->has_fixed_cpus = true;
    limits->throttles_cpu = millicpus % 1000 && wanted <= available;
    return 0;
}

int limits_choose(struct limits *limits, const struct plan *plan, const struct cgroup *cgroup,
                  unsigned helper_processes, struct strlist *mechanisms, struct error *error)
{
    const struct policy *policy = &plan->policy;
    const char *by_cgroup = cgroup->version == 2 ? "cgroup2" : "cgroup1";
    *limits = (struct limits){.process_rlimit = UNLIMITED};
    if (policy->memory != UNLIMITED) {
        limits->watches_memory = !cgroup->controls[CONTROL_MEMORY];
        strlist_set(mechanisms, "memory", limits->watches_memory ? "watchdog" : by_cgroup);
    }
    if (policy->millicpus != UNLIMITED) {
        if (!cgroup->controls[CONTROL_CPU] && choose_cpus(limits, policy->millicpus, error) < 0)
            return -1;
        const char *without_cgroup = limits->throttles_cpu ? "watchdog" : "affinity";
        strlist_set(mechanisms, "cpus", limits->has_fixed_cpus ? without_cgroup : by_cgroup);
    }
    if (policy->cpu_time_ms != UNLIMITED)
        strlist_set(mechanisms, "cpu_time", "watchdog");
    if (policy->pids != UNLIMITED)
        strlist_set(mechanisms, "pids",
                    cgroup->controls[CONTROL_PIDS]
                        ? by_cgroup
                        : choose_for_pids(limits, plan, helper_processes));
    limits->watches_temp = !plan_has_namespaces(plan) &&
                           (policy->tmp_size != UNLIMITED || policy->memory != UNLIMITED);
    if (policy->tmp_size != UNLIMITED)
        strlist_set(mechanisms, "tmp_size", limits->watches_temp ? "watchdog" : "tmpfs");
    if (policy->file_size != UNLIMITED)
        strlist_set(mechanisms, "file_size", "rlimit");
    if (policy->stack != UNLIMITED) {
        /* It is asked for to get room, so less must not be given in silence. */
        struct rlimit own;
        if (getrlimit(RLIMIT_STACK, &own) < 0)
            return fail_errno(error, "--stack: cannot read the limit");
        if (policy->stack > own.rlim_max)
            return fail(error, "--stack: the caller's hard limit is %s (ask for less, or raise it)",
                        format_size(own.rlim_max).text);
        strlist_set(mechanisms, "stack", "rlimit");
    }
    if (policy->open_files != UNLIMITED)
        strlist_set(mechanisms, "open_files", "rlimit");
    return 0;
}

int limits_apply_early(const struct limits *limits, struct error *error)
{
    if (limits->has_fixed_cpus && sched_setaffinity(0, sizeof limits->cpus, &limits->cpus) < 0)
        return fail_errno(error, "--cpus: cannot set the CPU affinity");
    return 0;
}

static int lower(__rlimit_resource_t resource, uint64_t value)
{
    struct rlimit limit;
    if (value == UNLIMITED)
        return 0;
    if (getrlimit(resource, &limit) < 0)
        return -1;
    limit.rlim_cur = limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
    return setrlimit(resource, &limit);
}

int limits_apply_late(const struct limits *limits, const struct policy *policy, struct error *error)
{
    /* One byte, not none: only that also keeps a crash from starting the host's core handler. */
    if (lower(RLIMIT_CORE, 1) < 0 || restore_descriptor_limit() < 0 ||
        lower(RLIMIT_NPROC, limits->process_rlimit) < 0 ||
        lower(RLIMIT_FSIZE, policy->file_size) < 0 || lower(RLIMIT_STACK, policy->stack) < 0 ||
        lower(RLIMIT_NOFILE, policy->open_files) < 0)
        return fail_errno(error, "cannot set a resource limit");
    return 0;
}
