/* Changes the rules of a named sandbox. A command that could do so would be free, so a change comes
 * only over the control socket, which session/peer_auth.c guards, and no MCP tool sends one. A
 * grant is logged before it takes effect, and a revocation takes effect even if it cannot be
 * logged.
 *
 * Tests: tests/grants.bats */
#include "session/live.h"

#include "json.h"
#include "plan/rule_change.h"
#include "policy/credential.h"
#include "proxy/proxy_protocol.h"
#include "util/memory.h"

#include <string.h>
#include <unistd.h>

static int log_change(const struct live *live, const char *event, const struct policy *rules,
                      struct error *error)
{
    AUTO_BUFFER struct buffer members = {0};
    policy_put_rules(&members, rules);
    return audit_write(&live->audit, event, &members, error);
}

/* Adds the new credentials' values to `all`. */
static int take_values(const struct live *live, const struct policy *rules,
                       const struct strlist *values, struct strlist *all, struct error *error)
{
    STRLIST_EACH (rule, &rules->credential) {
        AUTO_FREE char *name = credential_name(rule);
        const char *value = strlist_get(values, name);
        if (credential_check_value(name, value, error) < 0)
            return -1;
        STRLIST_EACH (entry, &runner_sandbox_info(live->runner)->environment)
            if (strstr(entry, value))
                return fail(
                    error,
                    "--credential %.100s: the sandbox's commands have its value already, in "
                    "the variable %.*s (start the sandbox without that)",
                    name, (int)strcspn(entry, "="), entry);
        strlist_set(all, name, value);
    }
    return 0;
}

/* A tool that runs in a fresh sandbox takes its credentials from this process's environment. Where
 * no rule masks it any more, a value must not stay there for --inherit-env to find. */
static int keep_values(const struct policy *before, const struct policy *after,
                       const struct strlist *values, struct error *error)
{
    int status = 0;
    STRLIST_EACH (rule, &before->credential) {
        AUTO_FREE char *name = credential_name(rule), *old = copy_string(getenv(name));
        if (!old || (credentials_have_name(&after->credential, name) &&
                     strcmp(old, strlist_get(values, name) ?: "") == 0))
            continue;
        status |= unsetenv(name);
        STRLIST_EACH (entry, values) {
            AUTO_FREE char *holder = copy_bytes(entry, strcspn(entry, "="));
            status |= strstr(entry, old) ? unsetenv(holder) : 0;
        }
    }
    STRLIST_EACH (rule, &after->credential) {
        AUTO_FREE char *name = credential_name(rule);
        status |= setenv(name, strlist_get(values, name) ?: "", true);
    }
    return status < 0 ? fail_errno(error, "cannot keep the credentials") : 0;
}

static int prepare(const struct live *live, struct policy *next, const struct rule_change *change,
                   struct strlist *values, struct error *error)
{
    if (!live->policy->rules_may_change)
        return fail(error,
                    "sandbox %s shares the whole network, so it has no rules (start it without "
                    "--net host)",
                    live->name);
    runner_drain_denials(live->runner); /* for an answer that has just added a rule */
    policy_copy(next, live->policy);
    for (char **entry = environ; *entry; entry++)
        strlist_add(values, *entry);
    if (!change->grants)
        return policy_revoke(next, &change->rules, error);
    if (policy_grant(next, &change->rules, error) < 0 ||
        take_values(live, &change->rules, &change->values, values, error) < 0)
        return -1;
    return log_change(live, "grant", &change->rules, error);
}

static int log_path(const struct live *live, const char *event, const char *key, char *path,
                    struct error *error)
{
    AUTO_BUFFER struct buffer members = {0};
    json_put_strings(&members, key, &(struct strlist){(char *[]){path, NULL}, 1});
    return audit_write(&live->audit, event, &members, error);
}

static int change_path(struct live *live, bool grants, const char *key, char *path,
                       struct error *error)
{
    struct error ignored;
    if (grants && log_path(live, "grant", key, path, error) < 0)
        return -1;
    if (runner_change_path(live->runner, grants, path, strcmp(key, "rw") == 0, error) < 0) {
        if (grants)
            (void)log_path(live, "grant_failed", key, path, &ignored);
        return fail_context(error, "--%s %.300s", key, path);
    }
    if (!grants && log_path(live, "revoke", key, path, error) < 0)
        return fail_hint(error, "the path is revoked all the same");
    return 0;
}

static int change_network(struct live *live, const struct rule_change *change, bool *has_changed,
                          struct error *error)
{
    AUTO_POLICY struct policy next = {0};
    AUTO_STRLIST struct strlist values = {0};
    struct error ignored;
    if (prepare(live, &next, change, &values, error) < 0)
        return -1;
    if (runner_change_rules(live->runner, live->policy, &next, &values, error) < 0) {
        if (change->grants)
            (void)log_change(live, "grant_failed", &change->rules, &ignored);
        return -1;
    }
    *has_changed = true;
    int status = keep_values(live->policy, &next, &values, error);
    policy_replace_rules(&live->current_policy, &next);
    if (!change->grants && log_change(live, "revoke", &change->rules, error) < 0)
        return fail_hint(error, "the rules are revoked all the same");
    return status;
}

/* A command can keep a path from being revoked, by using it. That must not hold up the rest. */
static int change_paths(struct live *live, const struct rule_change *change, struct error *error)
{
    struct error later;
    int status = 0;
    for (int writable = 0; writable <= 1; writable++)
        STRLIST_EACH (path, writable ? &change->rules.rw : &change->rules.ro)
            if ((status == 0 || !change->grants) &&
                change_path(live, change->grants, writable ? "rw" : "ro", path,
                            status ? &later : error) < 0)
                status = -1;
    return status;
}

int live_change_rules(struct live *live, const struct rule_change *change, bool *has_changed,
                      struct error *error)
{
    AUTO_BUFFER struct buffer network = {0};
    *has_changed = false;
    if (live->ending || !live->runner)
        return fail(error, "sandbox %s is stopping", live->name);
    int status = change_paths(live, change, error);
    policy_put_rules(&network, &change->rules);
    if (network.length && (status == 0 || !change->grants) &&
        change_network(live, change, has_changed, error) < 0)
        return -1;
    return status;
}

void rule_change_code(struct coder *coder, struct policy *rules, struct strlist *values)
{
    proxy_rules_code(coder, rules, values);
    code_list(coder, &rules->ro);
    code_list(coder, &rules->rw);
}

void live_note_decision(struct live *live, const struct decision *decision)
{
    static const char *const names[] = {[ANSWER_NONE] = NULL,
                                        [ANSWER_NO] = "no",
                                        [ANSWER_ONCE] = "once",
                                        [ANSWER_ALWAYS] = "always"};
    AUTO_BUFFER struct buffer members = {0};
    struct error ignored;
    json_put_string(&members, "host", destination_format(&decision->destination).text);
    json_put_string(&members, "answer", names[decision->answer]);
    (void)audit_write(&live->audit, "question", &members, &ignored);
    if (decision->answer != ANSWER_ALWAYS)
        return;
    /* The proxy has added the same rule. From here it is listed, and can be revoked. */
    strlist_add_once(&live->current_policy.allow_host,
                     destination_format_host(&decision->destination).text);
    if (live->observer->host_approved)
        live->observer->host_approved(live->owner);
}
