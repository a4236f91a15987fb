/* A caller who revokes a host relies on it being closed. So a revocation takes every rule for that
 * host with it, and is refused if a wider rule would keep the host open, if it names nothing that
 * was granted, or if it would lift a host's last HTTP rule.
 *
 * Tests: tests/grants.bats */
#include "plan/rule_change.h"

#include "json.h"
#include "plan/plan_private.h"
#include "plan/trust.h"
#include "policy/credential.h"
#include "policy/settings.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>

#define RULE_OPTION_EACH(option)                                                                   \
    POLICY_OPTION_EACH (option)                                                                    \
        if (is_among((option)->name, CHANGEABLE_FLAGS))
#define RULES(policy, option) (&OPTION_FIELD(struct strlist, policy, option))

int policy_grant(struct policy *policy, const struct policy *rules, struct error *error)
{
    RULE_OPTION_EACH(option)
    {
        STRLIST_EACH (rule, RULES(rules, option))
            strlist_add_once(RULES(policy, option), rule);
        if (RULES(policy, option)->count > POLICY_MAX_LIST)
            return fail(error, "--%s: more than %d rules (revoke some)", option->name,
                        POLICY_MAX_LIST);
    }
    return policy_check(policy, error);
}

static bool is_same_text(const char *revoked, const char *rule)
{
    return strcmp(revoked, rule) == 0;
}

static bool is_same_host_rule(const char *revoked, const char *rule)
{
    return host_rule_covers(revoked, rule) && host_rule_covers(rule, revoked);
}

static bool is_same_port_pair(const char *revoked, const char *rule)
{
    uint16_t a[2], b[2];
    struct error ignored;
    return publish_parse(revoked, &a[0], &a[1], &ignored) == 0 &&
           publish_parse(rule, &b[0], &b[1], &ignored) == 0 && a[0] == b[0] && a[1] == b[1];
}

static bool covers_http_rule(const char *revoked, const char *text)
{
    AUTO_HTTP_RULE struct http_rule rule;
    struct error ignored;
    return http_rule_parse(text, &rule, &ignored) == 0 && host_rule_covers(revoked, rule.host_text);
}

static bool is_http_rule_for_port(const char *port, const char *text)
{
    AUTO_HTTP_RULE struct http_rule rule;
    struct error ignored;
    return http_rule_parse(text, &rule, &ignored) == 0 && host_rule_is_loopback(&rule.host) &&
           rule.host.low_port == rule.host.high_port &&
           rule.host.low_port == port_parse(port, strlen(port));
}

static size_t remove_where(struct strlist *list, const char *revoked,
                           bool (*goes)(const char *revoked, const char *rule))
{
    size_t before = list->count;
    for (size_t i = before; i-- > 0;)
        if (goes(revoked, list->items[i]))
            strlist_remove_at(list, i);
    return before - list->count;
}

static size_t remove_rules(struct policy *policy, const struct option *option, const char *revoked)
{
    struct strlist *list = RULES(policy, option);
    if (list == &policy->allow_host)
        return remove_where(list, revoked, host_rule_covers) +
               remove_where(&policy->allow_http, revoked, covers_http_rule);
    if (list == &policy->host_port)
        return remove_where(list, revoked, is_same_text) +
               remove_where(&policy->allow_http, revoked, is_http_rule_for_port);
    return remove_where(list, revoked,
                        list == &policy->deny_host ? is_same_host_rule
                        : list == &policy->publish ? is_same_port_pair
                                                   : is_same_text);
}

static int check_closed(const struct access *access, const char *hosts, struct error *error)
{
    struct host_rule revoked;
    if (host_rule_parse(hosts, &revoked, error) < 0)
        return -1;
    for (size_t i = 0; i < access->allow.texts.count; i++) {
        const struct host_rule *kept = &access->allow.rules[i];
        if (kept->low_port <= revoked.high_port && revoked.low_port <= kept->high_port &&
            (host_rule_covers_hosts(kept, &revoked) || host_rule_covers_hosts(&revoked, kept)))
            return fail(error,
                        "%.200s would stay allowed by the rule for %.200s (revoke that rule, or "
                        "add --deny-host with --grant)",
                        hosts, access->allow.texts.items[i]);
    }
    return 0;
}

static int check_all_closed(const struct policy *policy, const struct policy *rules,
                            struct error *error)
{
    AUTO_ACCESS struct access access = {0};
    if (access_from_policy(&access, policy, error) < 0)
        return -1;
    STRLIST_EACH (hosts, &rules->allow_host)
        if (check_closed(&access, hosts, error) < 0)
            return -1;
    STRLIST_EACH (port, &rules->host_port) {
        AUTO_FREE char *hosts = format_string("127.0.0.1:%s", port);
        if (check_closed(&access, hosts, error) < 0)
            return -1;
    }
    return 0;
}

/* Tried on a copy, since one revocation may cover the next. */
static bool is_granted_in(const struct policy *policy, const struct option *option,
                          const char *rule)
{
    AUTO_POLICY struct policy trial = {0};
    policy_replace_rules(&trial, policy);
    return remove_rules(&trial, option, rule);
}

int policy_revoke(struct policy *policy, const struct policy *rules, struct error *error)
{
    AUTO_POLICY struct policy before = {0};
    policy_replace_rules(&before, policy);
    RULE_OPTION_EACH(option)
    STRLIST_EACH (rule, RULES(rules, option))
        remove_rules(policy, option, rule);
    if (check_all_closed(policy, rules, error) < 0)
        return -1;
    RULE_OPTION_EACH(option)
    STRLIST_EACH (rule, RULES(rules, option))
        if (!is_granted_in(&before, option, rule))
            return fail(error, "the sandbox has no --%s %.300s (--list shows its rules)",
                        option->name, rule);
    return policy_check_http_rules_kept(&before, policy, error);
}

void policy_replace_rules(struct policy *policy, const struct policy *from)
{
    RULE_OPTION_EACH(option)
    {
        strlist_free(RULES(policy, option));
        strlist_add_all(RULES(policy, option), RULES(from, option));
    }
}

void policy_put_rules(struct buffer *out, const struct policy *policy)
{
    RULE_OPTION_EACH(option)
    if (RULES(policy, option)->count)
        json_put_strings(out, option_key(option).text, RULES(policy, option));
}

void environment_follow_rules(struct strlist *environment, const struct policy *before,
                              const struct policy *after, const struct strlist *values,
                              const char *trust_parent)
{
    if (policy_names_hosts(after))
        network_set_proxy_variables(environment, after);
    if (policy_opens_tls(after))
        trust_set_variables(environment, after, trust_parent);
    STRLIST_EACH (rule, &before->credential) {
        AUTO_FREE char *name = credential_name(rule);
        if (!strlist_get(&after->env, name))
            strlist_unset(environment, name);
    }
    STRLIST_EACH (rule, &after->credential) {
        AUTO_FREE char *name = credential_name(rule);
        AUTO_FREE char *placeholder = credential_placeholder(name, strlist_get(values, name) ?: "");
        if (!strlist_get(&after->env, name))
            strlist_set(environment, name, placeholder);
    }
    strlist_unset_all(environment, &after->unset_env);
}
