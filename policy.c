#include "policy.h"

#include "policy/credential.h"
#include "policy/options.h"
#include "policy/presets.h"
#include "util/memory.h"

static bool is_list(const struct option *option)
{
    return option->shape == SHAPE_LIST || option->shape == SHAPE_PAIRS;
}

static bool is_text(const struct option *option)
{
    return option->shape == SHAPE_TEXT || option->shape == SHAPE_TOOLS ||
           option->shape == SHAPE_LANGUAGES;
}

int policy_from_preset(struct policy *policy, enum preset preset, struct error *error)
{
    *policy = (struct policy){0};
    POLICY_OPTION_EACH (option)
        if (option->shape == SHAPE_NUMBER)
            OPTION_FIELD(uint64_t, policy, option) = UNLIMITED;
    policy->kill_after_ms = POLICY_DEFAULT_KILL_AFTER_MS;
    return preset_apply(policy, preset, error);
}

void policy_init(struct policy *policy, enum preset preset)
{
    struct error error;
    if (policy_from_preset(policy, preset, &error) < 0)
        abort();
}

void policy_copy(struct policy *copy, const struct policy *policy)
{
    *copy = *policy;
    copy->cache_project = copy_string(policy->cache_project);
    copy->own_preset = copy_string(policy->own_preset);
    copy->resolved = copy->warnings = copy->dropped_credentials = (struct strlist){0};
    strlist_add_all(&copy->warnings, &policy->warnings);
    strlist_add_all(&copy->dropped_credentials, &policy->dropped_credentials);
    strlist_add_all(&copy->resolved, &policy->resolved);
    POLICY_OPTION_EACH (option) {
        if (is_text(option)) {
            OPTION_FIELD(char *, copy, option) = copy_string(OPTION_FIELD(char *, policy, option));
        } else if (is_list(option)) {
            struct strlist *list = &OPTION_FIELD(struct strlist, copy, option);
            *list = (struct strlist){0};
            strlist_add_all(list, &OPTION_FIELD(struct strlist, policy, option));
        }
    }
}

void policy_free(struct policy *policy)
{
    POLICY_OPTION_EACH (option) {
        if (is_text(option))
            free(OPTION_FIELD(char *, policy, option));
        else if (is_list(option))
            strlist_free(&OPTION_FIELD(struct strlist, policy, option));
    }
    strlist_free(&policy->resolved);
    strlist_free(&policy->dropped_credentials);
    strlist_free(&policy->warnings);
    free(policy->cache_project);
    free(policy->own_preset);
    *policy = (struct policy){0};
}

void policy_add_secret_values(const struct policy *policy, struct strlist *values)
{
    STRLIST_EACH (name, &policy->secret) {
        const char *value = getenv(name);
        if (value && *value)
            strlist_add_once(values, value);
    }
}

int policy_check(const struct policy *policy, struct error *error)
{
    if (policy->dry_run && policy->cow)
        return fail(error, "--dry-run drops the changes and --cow keeps them (give only one)");
    STRLIST_EACH (name, &policy->secret)
        if (credentials_have_name(&policy->credential, name))
            return fail(error,
                        "--secret %.100s shows the command what --credential keeps from it (give "
                        "only one)",
                        name);
    const char *rule = policy_network_flag(policy);
    if (policy->net == NET_HOST && rule)
        return fail(error,
                    "%s has no effect with --net host, which shares the whole network "
                    "(use --net none)",
                    rule);
    return 0;
}

bool policy_may_connect(const struct policy *policy)
{
    return policy_names_hosts(policy) || policy->host_port.count || policy->rules_may_change;
}

bool policy_names_hosts(const struct policy *policy)
{
    return policy->allow_host.count || policy->allow_http.count || policy->asks;
}

bool policy_opens_tls(const struct policy *policy)
{
    return policy->allow_http.count || policy->credential.count;
}

const char *policy_network_flag(const struct policy *policy)
{
    return policy->allow_host.count   ? "--allow-host"
           : policy->deny_host.count  ? "--deny-host"
           : policy->host_port.count  ? "--host-port"
           : policy->publish.count    ? "--publish"
           : policy->allow_http.count ? "--allow-http"
           : policy->credential.count ? "--credential"
           : policy->asks             ? "--ask"
                                      : NULL;
}

const char *policy_preset_name(const struct policy *policy)
{
    return policy->own_preset ?: preset_type.choices[policy->preset];
}

const char *backend_name(enum backend backend)
{
    return backend_type.choices[backend];
}
