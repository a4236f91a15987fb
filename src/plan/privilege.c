/* Who the command is, and which system calls it may make. */
#include "plan/plan_private.h"

#include "plan/mediation.h"
#include "plan/write_rules.h"
#include "seccomp/syscalls.h"
#include "util/text.h"

#include <cap-ng.h>
#include <string.h>

static int plan_capabilities(struct plan *plan, struct error *error)
{
    STRLIST_EACH (name, &plan->policy.cap_add) {
        int capability = capng_name_to_capability(name + (strncasecmp(name, "CAP_", 4) ? 0 : 4));
        if (capability < 0 || capability >= 64)
            return fail(error, "--cap-add %s: no such capability (see capabilities(7))", name);
        plan->capabilities |= 1ULL << capability;
    }
    return 0;
}

static int check_syscall_names(const char *flag, const struct strlist *names, struct error *error)
{
    STRLIST_EACH (name, names)
        if (!filter_knows_syscall(name))
            return fail(error, "%s %s: no such system call (see syscalls(2))", flag, name);
    return 0;
}

static unsigned filter_traits(const struct plan *plan)
{
    unsigned traits = plan->host.landlock_abi < LANDLOCK_ABI_UNIX_SOCKETS ? FILTER_UNIX_SOCKETS : 0;
    if (plan_brokers_writes(plan) && plan_mediation(plan) == MEDIATION_FULL)
        traits |= FILTER_BROKER;
    bool is_virtual = plan_has_virtual_loopback(plan);
    if (plan->host.restrictions.forbids_copying_descriptors &&
        plan_mediation(plan) == MEDIATION_FULL && (is_virtual || traits & FILTER_UNIX_SOCKETS))
        traits |= FILTER_HOLDS_SOCKETS;
    if (plan_has_namespaces(plan))
        return traits;
    if (plan->host.landlock_abi < LANDLOCK_ABI_SCOPES)
        traits |= FILTER_SIGNALS;
    traits |= FILTER_HOST_VIEW | FILTER_STAY_DUMPABLE;
    if (is_virtual)
        return traits | FILTER_LOOPBACK | (policy_may_connect(&plan->policy) ? FILTER_RESOLVER : 0);
    return traits | (plan->policy.net == NET_NONE ? FILTER_NO_INTERNET : 0);
}

int plan_privilege(struct plan *plan, struct error *error)
{
    const struct policy *policy = &plan->policy;
    if (plan_capabilities(plan, error) < 0 ||
        check_syscall_names("--allow-syscall", &policy->allow_syscall, error) < 0 ||
        check_syscall_names("--deny-syscall", &policy->deny_syscall, error) < 0)
        return -1;
    if (plan->choice.backend == BACKEND_NONE)
        return 0;
    STRLIST_EACH (name, &policy->allow_syscall)
        if ((syscall_is_dangerous(name) || is_among(name, "clone unshare")) &&
            !strlist_has(&policy->deny_syscall, name))
            strlist_printf(&plan->warnings, "--allow-syscall %s weakens the sandbox", name);
    if (filter_create(&plan->filter, policy, filter_traits(plan), error) < 0)
        return -1;
    /* The keeper helps with renames in an overlay and onto git's config, unless a profile may
     * restrict their arguments. */
    bool edits_config =
        policy->git_config_edits && plan->protected_paths.count && !plan_brokers_writes(plan);
    if ((plan_has_overlay(plan) || edits_config) && !policy->seccomp)
        filter_ask_about(&plan->filter, FILTER_RENAME_CALLS);
    if (plan_has_virtual_loopback(plan) && plan->host.landlock_abi < LANDLOCK_ABI_NETWORK &&
        !policy->seccomp)
        filter_ask_about(&plan->filter, "landlock_restrict_self"); /* the keeper binds for it */
    if (plan_saves_files(plan))
        filter_ask_about_saving(&plan->filter);
    if (plan_mediation(plan) != MEDIATION_FULL)
        filter_adapt(&plan->filter, plan_filter_channel(plan), policy->millicpus != UNLIMITED);
    return plan_check_mediation(plan, error);
}
