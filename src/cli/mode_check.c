/* sbxrun --check: finds out what works here by running real sandboxes. */
#include "cli/modes.h"

#include "cli/check_trial.h"
#include "cli/report.h"
#include "job/snippet.h"
#include "json.h"
#include "plan/mediation.h"
#include "policy/values.h"
#include "util/memory.h"
#include "util/runtime_dir.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

#define MIB (1 << 20)
#define MAX_FEATURES 24

struct feature {
    const char *name;
    bool is_available;
    char *detail, *fix;
};

struct report {
    struct result trial; /* under the caller's policy */
    struct strlist languages;
    struct feature features[MAX_FEATURES];
    size_t feature_count;
};

/* A policy is not unhealthy for leaving the trial's own program out. */
static struct result try_given_policy(const struct policy *given)
{
    AUTO_POLICY struct policy policy = {0};
    policy_copy(&policy, given);
    if (policy.allow_exec_given)
        strlist_add(&policy.allow_exec, "true");
    return try_policy(&policy);
}

/* An error that has a fix ends with it in parentheses. That one is closer to the cause than `fix`.
 */
static void add_feature(struct report *report, const char *name, bool is_available,
                        const char *detail, const char *fix)
{
    const char *hint = NULL;
    for (const char *at = detail;
         !is_available && at && ends_with(at, ")") && (at = strstr(at, " (")); at++)
        hint = at;
    report->features[report->feature_count++] = (struct feature){
        name, is_available,
        hint ? copy_bytes(detail, (size_t)(hint - detail)) : copy_string(detail),
        hint ? copy_bytes(hint + 2, strlen(hint) - 3) : copy_string(is_available ? NULL : fix)};
}

/* What a command can do depends on how much of it the keeper can see. */
static void check_uses(struct report *report)
{
    AUTO_POLICY struct policy policy = {0};
    struct error ignored;
    policy_init(&policy, PRESET_BASIC);
    (void)value_read_choice(&backend_type, report->trial.backend ?: "auto", (int *)&policy.backend,
                            &ignored);
    struct plan *plan = plan_create(&policy, &ignored);
    struct obstacle obstacle = {0};
    if (plan && plan_mediation(plan) != MEDIATION_FULL)
        obstacle = plan_mediation_obstacle(plan);
    AUTO_FREE char *fix =
        obstacle.cause ? format_string("%s: %s", obstacle.cause, obstacle.fix) : NULL;
    for (const struct feature_trial *trial = feature_trials; trial->name; trial++) {
        AUTO_FREE char *problem = try_feature(trial, policy.backend);
        add_feature(report, trial->name, !problem, problem, fix);
    }
    plan_release(plan);
}

static void check_namespaces(struct report *report)
{
    AUTO_POLICY struct policy policy = {0};
    policy_init(&policy, PRESET_BASIC);
    policy.backend = BACKEND_NAMESPACES;
    struct result plain = try_policy(&policy);
    add_feature(report, "user_namespaces", result_succeeded(&plain), plain.error,
                "see HOSTS in sbxrun(1)");
    result_free(&plain);

    struct error error;
    struct scratch scratch;
    struct result overlay = {0};
    if (scratch_create_anywhere(&scratch, "/tmp", &error) < 0) {
        result_fail(&overlay, STATUS_SETUP_FAILED, "%s", error.text);
    } else {
        policy.dry_run = true;
        policy.workdir = copy_string(scratch.path);
        overlay = try_policy(&policy);
    }
    add_feature(report, "overlayfs", result_succeeded(&overlay), overlay.error,
                "--dry-run and --cow need user namespaces and the overlay module");
    result_free(&overlay);
    scratch_remove(&scratch);
}

static void check_cgroup(struct report *report, const struct policy *given)
{
    AUTO_POLICY struct policy policy = {0};
    policy_init(&policy, PRESET_STRICT);
    policy.cgroup = copy_string(given->cgroup);
    struct result result = try_policy(&policy);
    const char *mechanism = strlist_get(&result.limits, "memory");
    add_feature(report, "cgroup", mechanism && starts_with(mechanism, "cgroup"),
                mechanism ?: result.error,
                "for exact limits, use systemd-run --user --scope -p Delegate=yes, or --cgroup");
    add_feature(report, "seccomp", strlist_has(&result.layers, "seccomp"), NULL,
                "use a kernel built with CONFIG_SECCOMP_FILTER");
    result_free(&result);
}

static void check_landlock(struct report *report)
{
    int abi = host_landlock_abi();
    AUTO_FREE char *detail = abi ? format_string("ABI %d", abi) : NULL;
    add_feature(report, "landlock", abi > 0, detail,
                "boot Linux 5.13 or later with landlock in lsm=");
}

static void put_json(struct buffer *out, const struct report *report, const struct policy *policy)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    bool is_healthy = result_succeeded(&report->trial);
    json_begin_object(out, NULL);
    json_put_bool(out, "healthy", is_healthy);
    json_put_string(out, "backend", report->trial.backend);
    json_put_string(out, "error", report->trial.error);
    json_put_strings(out, "supported_languages", &report->languages);
    if (policy->timeout_ms == UNLIMITED)
        json_put_string(out, "max_timeout", NULL);
    else
        json_put_int(out, "max_timeout", (int64_t)((policy->timeout_ms + 999) / 1000));
    json_put_int(out, "max_memory_mb",
                 (int64_t)((policy->memory < installed ? policy->memory : installed) / MIB));
    json_put_bool(out, "network_available",
                  is_healthy && (policy->net == NET_HOST || policy_names_hosts(policy)));
    json_put_bool(out, "filesystem_available", is_healthy);
    json_begin_object(out, "features");
    for (const struct feature *it = report->features; it < report->features + report->feature_count;
         it++) {
        json_begin_object(out, it->name);
        json_put_bool(out, "available", it->is_available);
        json_put_string(out, "detail", it->detail);
        json_put_string(out, "fix", it->fix);
        json_end_object(out);
    }
    json_end_object(out);
    json_put_strings(out, "warnings", &report->trial.warnings);
    json_end_object(out);
}

static void add_text(struct buffer *out, const struct report *report)
{
    if (result_succeeded(&report->trial))
        buffer_printf(out, "healthy, with the %s backend\n", report->trial.backend);
    else
        buffer_printf(out, "not healthy: %s\n",
                      report->trial.error ?: "`true` failed in the sandbox");
    for (const struct feature *it = report->features; it < report->features + report->feature_count;
         it++) {
        buffer_printf(out, "%-16s %s%s%s\n", it->name, it->is_available ? "yes" : "no",
                      it->detail ? ": " : "", it->detail ?: "");
        /* One obstacle is often the cause of several in a row. */
        bool is_repeated = it + 1 < report->features + report->feature_count && it->fix &&
                           it[1].fix && strcmp(it->fix, it[1].fix) == 0;
        if (it->fix && !is_repeated)
            buffer_printf(out, "%-16s fix: %s\n", "", it->fix);
    }
    buffer_printf(out, "%-16s", "languages");
    STRLIST_EACH (language, &report->languages)
        buffer_printf(out, " %s", language);
    buffer_add_char(out, '\n');
    STRLIST_EACH (warning, &report->trial.warnings)
        text_add_line(out, "warning", warning);
}

int mode_check(const struct invocation *invocation)
{
    struct report report = {.trial = try_given_policy(&invocation->policy)};
    bool is_healthy = result_succeeded(&report.trial);
    if (is_healthy)
        snippet_working_languages(&invocation->policy, &report.languages);
    check_namespaces(&report);
    check_landlock(&report);
    check_cgroup(&report, &invocation->policy);
    check_uses(&report);

    AUTO_BUFFER struct buffer json = {0}, text = {0};
    put_json(&json, &report, &invocation->policy);
    add_text(&text, &report);
    for (size_t i = 0; i < report.feature_count; i++) {
        free(report.features[i].detail);
        free(report.features[i].fix);
    }
    strlist_free(&report.languages);
    result_free(&report.trial);
    return report_value(invocation, &json, &text, is_healthy ? 0 : EXIT_OWN_FAILURE);
}
