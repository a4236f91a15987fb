/* The network rules, and the resolver and proxy settings for a sandbox with its own network. */
#include "plan/plan_private.h"

#include "policy/credential.h"
#include "util/memory.h"
#include "util/path.h"

void plan_replace_file(struct plan *plan, const char *path, const char *text)
{
    AUTO_RESOLVED struct resolved file = {0};
    AUTO_FREE char *in_rootfs =
        plan->policy.rootfs ? path_join(plan->policy.rootfs, path + 1) : NULL;
    if (in_rootfs ? lstat(in_rootfs, &file.status) < 0 : resolve_any_path(path, &file) < 0)
        return;
    const char *place = in_rootfs ? path : file.path;
    const struct mount *outer = plan_mount_at(plan, place);
    if (S_ISREG(file.status.st_mode) && outer && outer->kind == MOUNT_BIND)
        mounts_add(plan, MOUNT_TEXT, ORIGIN_SYSTEM, text, place);
}

/* Replaces inherited values, whose proxy is unreachable from inside. Values from --env stay. */
static void set_variable(struct strlist *environment, const struct policy *policy,
                         const char *lower, const char *upper, const char *value)
{
    if (strlist_get(&policy->env, lower) || strlist_get(&policy->env, upper))
        return;
    strlist_set(environment, lower, value);
    strlist_set(environment, upper, value);
}

void network_set_proxy_variables(struct strlist *environment, const struct policy *policy)
{
    AUTO_FREE char *http = format_string("http://127.0.0.1:%d", PROXY_PORT);
    set_variable(environment, policy, "http_proxy", "HTTP_PROXY", http);
    set_variable(environment, policy, "https_proxy", "HTTPS_PROXY", http);
    /* The port serves SOCKS too, but some clients fail on a socks:// URL without a library. */
    set_variable(environment, policy, "all_proxy", "ALL_PROXY", http);
    set_variable(environment, policy, "no_proxy", "NO_PROXY", "localhost,127.0.0.1,::1,0.0.0.0");
}

static void point_at_resolver(struct plan *plan)
{
    plan_replace_file(plan, "/etc/resolv.conf", "nameserver 127.0.0.1\nsearch .\n");
    /* An allowed name must come from the resolver, even if the host's file has it. */
    AUTO_FREE char *hosts =
        format_string("127.0.0.1 localhost %s\n::1 localhost ip6-localhost\n", plan->host.name);
    if (policy_names_hosts(&plan->policy))
        plan_replace_file(plan, "/etc/hosts", hosts);
}

static void warn_of_unreachable_credentials(struct plan *plan)
{
    STRLIST_EACH (rule, &plan->policy.credential) {
        struct host_rule host;
        struct error ignored;
        if (!plan->policy.asks && credential_parse(rule, &host, &ignored) == 0 &&
            !access_allows_any_of(&plan->access, &host))
            strlist_printf(
                &plan->warnings, "--credential %s does not allow its host (add %s)", rule,
                host_rule_is_loopback(&host) ? "--host-port" : "--allow-host or --allow-http");
    }
}

int plan_network(struct plan *plan, struct error *error)
{
    const struct policy *policy = &plan->policy;
    const char *flag = policy_network_flag(policy);
    if (flag && policy->net == NET_HOST)
        return fail(error,
                    "%s cannot be enforced with --net host, which shares the whole network (drop "
                    "--net host; --allow-host '*' allows every public host)",
                    flag);
    if (access_from_policy(&plan->access, policy, error) < 0)
        return -1;
    warn_of_unreachable_credentials(plan);
    if (policy_names_hosts(policy))
        network_set_proxy_variables(&plan->environment, policy);
    if (plan_has_own_network(plan))
        point_at_resolver(plan);
    return 0;
}
