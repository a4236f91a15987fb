/* Plans for a host on which the keeper cannot examine every call. A call that it would have checked
 * then fails, unless the filter can make it safe alone (seccomp/unmediated.c). So the sandbox is as
 * strong as elsewhere, and the result names what does not work in it.
 *
 * Tests: tests/hosts.bats, tests/nested.bats */
#include "plan/mediation.h"

#include "plan/write_rules.h"
#include "util/buffer.h"

#include <errno.h>

/* Scope 2 asks for CAP_SYS_PTRACE, which the keeper has only in a user namespace of its own. */
static bool yama_forbids(const struct plan *plan)
{
    return plan->host.restrictions.ptrace_scope > (plan_has_namespaces(plan) ? 2 : 1);
}

enum mediation plan_mediation(const struct plan *plan)
{
    const struct host_restrictions *host = &plan->host.restrictions;
    bool reads_memory = !host->forbids_reading_memory && !yama_forbids(plan);
    if (!host->listener_error)
        return reads_memory ? MEDIATION_FULL : MEDIATION_NO_MEMORY;
    /* With namespaces little needs the keeper, and debuggers matter more. A thread can have only
     * one tracer, and a fraction of a CPU may need the freezer to be that. */
    bool throttles = plan->policy.millicpus != UNLIMITED && plan->policy.millicpus % 1000;
    bool traces = FILTER_CAN_TRAP && reads_memory && !host->forbids_tracing &&
                  !plan_has_namespaces(plan) && !throttles;
    return traces ? MEDIATION_PTRACE : MEDIATION_NONE;
}

enum filter_channel plan_filter_channel(const struct plan *plan)
{
    enum mediation mediation = plan_mediation(plan);
    if (mediation == MEDIATION_PTRACE)
        return FILTER_BY_TRAP;
    return mediation == MEDIATION_NONE ? FILTER_BY_NOTHING : FILTER_BY_LISTENER;
}

struct obstacle plan_mediation_obstacle(const struct plan *plan)
{
    const struct host_restrictions *host = &plan->host.restrictions;
    if (host->is_in_sbxrun)
        return (struct obstacle){"an outer sbxrun holds the seccomp listener",
                                 "run this outside the outer sandbox"};
    if (host->listener_error == EBUSY)
        return (struct obstacle){"WSL or an outer sandbox holds the seccomp listener",
                                 "on WSL, set networkingMode=nat in .wslconfig"};
    if (host->listener_error)
        return (struct obstacle){"this kernel, like gVisor, has no seccomp listeners",
                                 "run on Linux itself"};
    if (yama_forbids(plan))
        return (struct obstacle){
            "kernel.yama.ptrace_scope keeps sbxrun from reading the command's memory",
            host->ptrace_scope == 2 ? "sysctl kernel.yama.ptrace_scope=1"
                                    : "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d and reboot"};
    return (struct obstacle){"an outer filter keeps sbxrun from reading the command's memory",
                             "allow process_vm_readv and process_vm_writev in that filter"};
}

static void list_losses(const struct plan *plan, struct strlist *losses)
{
    enum mediation mediation = plan_mediation(plan);
    const struct policy *policy = &plan->policy;
    if (plan->filter.traits & FILTER_UNIX_SOCKETS)
        strlist_add(losses, "Unix sockets are closed, except for socketpair");
    if (!plan_has_namespaces(plan) && mediation != MEDIATION_PTRACE)
        strlist_add(losses, mediation == MEDIATION_NONE
                                ? "chmod, chown and setting a file's times fail"
                                : "chmod, chown and setting a file's times fail if given a path");
    if ((plan->filter.traits & FILTER_SIGNALS) && mediation == MEDIATION_NONE)
        strlist_add(losses, "the command cannot send signals");
    if (!plan_has_namespaces(plan))
        strlist_add(losses, "POSIX semaphores, shared memory and new terminals may fail");
    if (mediation == MEDIATION_PTRACE)
        strlist_add(losses, "the command is traced, so debuggers and LeakSanitizer fail");
    if (policy_names_hosts(policy))
        strlist_add(losses, "only clients that use the proxy variables reach the allowed hosts");
    if (plan_has_overlay(plan))
        strlist_add(losses, "renaming a directory of the host's in a layer or cache gives EXDEV");
    if (policy->git_config_edits && plan->protected_paths.count)
        strlist_add(losses, "git's config cannot be edited");
    if (plan_saves_files(plan))
        strlist_add(losses, "a file that --rw names cannot be saved by rename");
    if (policy->explain)
        strlist_add(losses, "--explain sees no files");
    strlist_add(losses, mediation == MEDIATION_NONE ? "denials are not reported"
                                                    : "blocked connections are not reported");
}

static const char *first_impossible(const struct plan *plan)
{
    const struct policy *policy = &plan->policy;
    if (policy->learns || policy->host_port.count)
        return policy->learns ? "--learn" : "--host-port";
    if (plan_has_namespaces(plan))
        return NULL;
    return policy_names_hosts(policy) ? "--allow-host" : policy->publish.count ? "--publish" : NULL;
}

int plan_check_mediation(struct plan *plan, struct error *error)
{
    if (plan_mediation(plan) == MEDIATION_FULL)
        return 0;
    struct obstacle obstacle = plan_mediation_obstacle(plan);
    const char *flag = first_impossible(plan);
    if (flag)
        return fail(error, "%s cannot work, because %s (%s)", flag, obstacle.cause, obstacle.fix);
    AUTO_STRLIST struct strlist losses = {0};
    AUTO_BUFFER struct buffer text = {0};
    list_losses(plan, &losses);
    STRLIST_EACH (loss, &losses)
        buffer_printf(&text, "%s%s", text.length ? "; " : "", loss);
    strlist_printf(&plan->warnings, "%s (%s): %s", obstacle.cause, obstacle.fix, text.data);
    if (plan_brokers_writes(plan))
        strlist_printf(&plan->warnings,
                       "the directories above a protected path, such as the top of a git checkout, "
                       "are read-only, because %s",
                       obstacle.cause);
    return 0;
}
