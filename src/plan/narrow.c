/* Narrowing lets a request tighten its parent policy, and never widen it.
 *
 * Batch lines, tool definitions and clients of a named sandbox may carry policy keys, and
 * whoever writes them is trusted less than whoever started sbxrun. Such a request could try to
 * raise a limit, read one of the caller's variables, or name a path that the parent policy
 * hides. Each key is checked by the rule in its row of policy/options.c.
 *
 * Comparing keys is not enough for files. A policy also shows the toolchains on PATH, hides
 * credentials and protects git's hooks, and a more specific rule would outrank those. So both
 * policies are planned, and their rights are compared at every path where either changes. That
 * comes last, because the preset and the environment affect the plan. A path is checked with its
 * symlinks resolved and is then recorded, so that resolve.c refuses a symlink that another
 * command swaps in after the check.
 *
 * References: symlink(7).
 * Tests: tests/batch.bats, tests/unit/narrow_test.c, tests/unit/presets_test.c. */
#include "plan/narrow.h"

#include "plan/plan.h"
#include "policy/credential.h"
#include "policy/policy_json.h"
#include "policy/policy_write.h"
#include "policy/presets.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <string.h>

static int refuse(const struct option *option, const char *value, struct error *error)
{
    fail(error, "%s: %.200s would widen the policy", option_key(option).text, value);
    return fail_hint(error, "allow it there with --%s, or ask for less", option->name);
}

/* Where a preset allows more than the parent policy, the parent's value stays. */
static int tighten_key(struct policy *narrowed, const struct policy *preset,
                       const struct option *option, struct error *error)
{
    if (option->narrowing == NARROW_LOWER) {
        if (OPTION_FIELD(uint64_t, preset, option) < OPTION_FIELD(uint64_t, narrowed, option))
            OPTION_FIELD(uint64_t, narrowed, option) = OPTION_FIELD(uint64_t, preset, option);
    } else if (option->narrowing == NARROW_OFF && option->shape == SHAPE_SWITCH) {
        OPTION_FIELD(bool, narrowed, option) &= OPTION_FIELD(bool, preset, option);
    } else if (option->narrowing == NARROW_ADD) {
        strlist_add_all(&OPTION_FIELD(struct strlist, narrowed, option),
                        &OPTION_FIELD(struct strlist, preset, option));
    } else {
        return fail(error,
                    "preset: %s sets %s, so a request cannot switch to it (give it with --preset)",
                    preset_type.choices[preset->preset], option_key(option).text);
    }
    return 0;
}

static int narrow_preset(struct policy *narrowed, enum preset asked, struct error *error)
{
    if (asked == narrowed->preset)
        return 0;
    free(TAKE(narrowed->own_preset));
    AUTO_POLICY struct policy preset = {0};
    if (policy_from_preset(&preset, asked, error) < 0)
        return -1;
    if (preset_grants_more(&preset, narrowed))
        return refuse(option_by_name("preset"), preset_type.choices[asked], error);
    preset_set_private_keys(narrowed, asked);
    POLICY_OPTION_EACH (option)
        if (preset_has(asked, option) && tighten_key(narrowed, &preset, option, error) < 0)
            return -1;
    return 0;
}

static bool is_granted(const struct policy *parent_policy, const struct option *option,
                       const char *entry)
{
    if (is_among(option->name, "allow-host host-port publish") && parent_policy->net == NET_HOST)
        return true;
    if (is_among(option->name, "allow-exec") && !parent_policy->allow_exec_given)
        return true;
    bool is_host = is_among(option->name, "allow-host");
    STRLIST_EACH (granted, &OPTION_FIELD(struct strlist, parent_policy, option))
        if (is_host ? host_rule_covers(granted, entry) : strcmp(granted, entry) == 0)
            return true;
    return false;
}

static int narrow_grants(struct policy *narrowed, const struct policy *parent_policy,
                         const struct option *option, const struct strlist *asked,
                         struct error *error)
{
    struct strlist *list = &OPTION_FIELD(struct strlist, narrowed, option);
    strlist_free(list);
    STRLIST_EACH (entry, asked) {
        if (!is_granted(parent_policy, option, entry))
            return refuse(option, entry, error);
        strlist_add(list, entry);
    }
    return 0;
}

static int narrow_key(struct policy *narrowed, const struct policy *parent_policy,
                      const struct policy *asked, const struct option *option, struct error *error)
{
    AUTO_BUFFER struct buffer wanted = {0}, limit = {0};
    policy_write_value(&wanted, NULL, asked, option);
    policy_write_value(&limit, NULL, parent_policy, option);
    bool same = strcmp(wanted.data, limit.data) == 0;
    switch (option->narrowing) {
    case NARROW_NEVER:
        return same ? 0
                    : fail(error, "%s: a change could widen the policy (set it there instead)",
                           option_key(option).text);
    case NARROW_LOWER:
        if (OPTION_FIELD(uint64_t, asked, option) > OPTION_FIELD(uint64_t, parent_policy, option))
            return fail(error,
                        "%s: %s would widen the policy, whose limit is %s (raise it with "
                        "--%s, or ask for less)",
                        option_key(option).text, wanted.data, limit.data, option->name);
        OPTION_FIELD(uint64_t, narrowed, option) = OPTION_FIELD(uint64_t, asked, option);
        return 0;
    case NARROW_OFF:
        if (option->shape == SHAPE_SWITCH && (same || !OPTION_FIELD(bool, asked, option)))
            OPTION_FIELD(bool, narrowed, option) = OPTION_FIELD(bool, asked, option);
        else if (option->shape == SHAPE_CHOICE && (same || !OPTION_FIELD(int, asked, option)))
            OPTION_FIELD(int, narrowed, option) = OPTION_FIELD(int, asked, option);
        else
            return refuse(option, wanted.data, error);
        return 0;
    case NARROW_ADD:
        strlist_add_all(&OPTION_FIELD(struct strlist, narrowed, option),
                        &OPTION_FIELD(struct strlist, asked, option));
        return 0;
    case NARROW_SUBSET:
        return narrow_grants(narrowed, parent_policy, option,
                             &OPTION_FIELD(struct strlist, asked, option), error);
    default:
        return 0;
    }
}

/* Without tmp_size, the limit is the memory limit, or else half of the host's memory. */
static int check_tmp_size(const struct policy *parent_policy, uint64_t asked, struct error *error)
{
    if (parent_policy->tmp_size != UNLIMITED || asked == UNLIMITED)
        return 0;
    AUTO_HOST struct host host;
    host_describe(&host);
    uint64_t most = parent_policy->memory == UNLIMITED ? host.memory / 2 : parent_policy->memory;
    return asked > most ? refuse(option_by_name("tmp-size"), format_size(asked).text, error) : 0;
}

/* Whether the policy lets the command see the caller's own value of the variable. */
static bool passes_on(const struct policy *policy, const char *name)
{
    if (strlist_has(&policy->unset_env, name) || strlist_get(&policy->env, name) ||
        credentials_have_name(&policy->credential, name))
        return false;
    return policy->inherit_env || strlist_has(&policy->env, name) ||
           strlist_has(&policy->secret, name);
}

static void withhold(struct policy *policy, const struct strlist *names)
{
    strlist_unset_all(&policy->env, names);
    strlist_add_all(&policy->unset_env, names);
    strlist_keep_last(&policy->unset_env);
}

/* A command can set any variable for itself, so a value that the request spells out gives it
 * nothing new. One of the caller's values does. A secret that is left out stays masked. */
static int narrow_environment(struct policy *narrowed, const struct policy *parent_policy,
                              const struct settings *request, struct error *error)
{
    const struct policy *asked = &request->values;
    bool moves_path = strlist_get(&asked->env, "PATH") || strlist_has(&asked->unset_env, "PATH");
    if (moves_path && (parent_policy->allow_exec_given || parent_policy->deny_exec.count))
        return fail(error, "env: a new PATH could widen the policy, whose allow_exec and deny_exec "
                           "are found on it (set it there instead)");
    STRLIST_EACH (name, &asked->secret) {
        if (!strlist_has(&parent_policy->secret, name) && !passes_on(parent_policy, name))
            return refuse(option_by_name("secret"), name, error);
        strlist_add_once(&narrowed->secret, name);
    }
    STRLIST_EACH (entry, &asked->env) {
        if (!strchr(entry, '=') && !passes_on(parent_policy, entry))
            return refuse(option_by_name("env"), entry, error);
        strlist_add(&narrowed->env, entry);
    }
    AUTO_STRLIST struct strlist withheld = {0};
    STRLIST_EACH (name, &parent_policy->secret)
        if (settings_has(request, "secret") && !strlist_has(&asked->secret, name))
            strlist_add(&withheld, name);
    STRLIST_EACH (rule, &parent_policy->credential) {
        AUTO_FREE char *name = credential_name(rule);
        if (!credentials_have_name(&narrowed->credential, name))
            strlist_add(&narrowed->dropped_credentials, name);
    }
    strlist_add_all(&withheld, &narrowed->dropped_credentials);
    strlist_add_all(&withheld, &asked->unset_env);
    withhold(narrowed, &withheld);
    return 0;
}

enum {
    MAY_READ = 1,
    MAY_WRITE = 2,         /* perhaps only to a copy-on-write layer */
    MAY_WRITE_THROUGH = 4, /* to the real file */
    MAY_ACT_AS_ROOT = 8,
};

static void plan_release_indirect(struct plan **plan)
{
    plan_release(*plan);
}

#define AUTO_RELEASE __attribute__((cleanup(plan_release_indirect)))

/* Plans without the keys that do not affect files, but would cost time or could fail. */
static struct plan *plan_files_of(const struct host *host, const struct policy *policy,
                                  struct error *error)
{
    struct policy files = *policy;
    files.allow_syscall = files.deny_syscall = files.secret = files.credential =
        (struct strlist){0};
    files.seccomp = NULL;
    files.allow_exec_given = false;
    return plan_create_on(host, &files, error);
}

/* `path`, which lies within `from`, as it would lie within `to`. */
static char *rebase_path(const char *path, const char *from, const char *to)
{
    AUTO_FREE char *joined = path_join(to, path + strlen(from));
    return path_normalize(joined);
}

/* The most that a command may do to a host path, wherever in the sandbox it shows. */
static unsigned rights_to(const struct plan *plan, const char *path)
{
    unsigned rights = 0;
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->kind != MOUNT_BIND || !path_is_within(path, mount->source))
            continue;
        AUTO_FREE char *place = rebase_path(path, mount->source, mount->dest);
        if (plan_mount_at(plan, place) != mount ||
            (mount->is_cache && cache_plan_withholds(&plan->caches, path)))
            continue;
        rights |= MAY_READ;
        const struct protected_path *rule = protected_paths_find(&plan->protected_paths, place);
        if (mount->writable && !(rule && path_is_within(rule->dest, mount->dest)))
            rights |= plan_is_layered(plan, mount) ? MAY_WRITE : MAY_WRITE | MAY_WRITE_THROUGH;
        if (mount->as_caller && plan->choice.maps_root)
            rights |= MAY_ACT_AS_ROOT;
    }
    return rights;
}

/* Adds the host paths that show at `place`, or would but for a more specific entry. */
static void add_paths_behind(const struct plan *plan, const char *place, struct strlist *paths)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->kind == MOUNT_BIND && path_is_within(place, mount->dest))
            strlist_add_owned(paths, rebase_path(place, mount->dest, mount->source));
    }
}

/* Adds every host path at which the plan's rights can change. */
static void add_boundaries(const struct plan *plan, struct strlist *paths)
{
    for (size_t i = 0; i < plan->mount_count; i++)
        add_paths_behind(plan, plan->mounts[i].dest, paths);
    for (size_t i = 0; i < plan->protected_paths.count; i++)
        strlist_add(paths, plan->protected_paths.items[i].path);
    strlist_add_all(paths, &plan->caches.shown);
    strlist_add_all(paths, &plan->caches.omitted);
}

static int refuse_any_gain(const struct plan *parent_plan, const struct policy *narrowed,
                           struct error *error)
{
    AUTO_RELEASE struct plan *plan = plan_files_of(&parent_plan->host, narrowed, error);
    if (!plan)
        return -1;
    AUTO_STRLIST struct strlist boundaries = {0};
    add_boundaries(parent_plan, &boundaries);
    add_boundaries(plan, &boundaries);
    STRLIST_EACH (path, &boundaries) {
        unsigned gained = rights_to(plan, path) & ~rights_to(parent_plan, path);
        if (gained)
            return fail(error,
                        "the request would widen the policy, by making %.300s %s (ask for less)",
                        path, gained & (MAY_WRITE | MAY_WRITE_THROUGH) ? "writable" : "readable");
    }
    return 0;
}

/* Returns the path with its symlinks resolved, if the parent policy gives the `wanted` rights to
 * it. */
static char *resolve_if_granted(struct policy *narrowed, const struct plan *parent_plan,
                                const char *path, unsigned wanted, struct error *error)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    unsigned rights = resolved ? rights_to(parent_plan, resolved) : 0;
    /* Missing and hidden paths get the same message, so a request cannot probe for files. */
    if (rights == 0) {
        fail(error, "%.300s is missing, or would widen the policy (name a path that it grants)",
             path);
        return NULL;
    }
    if (wanted & ~rights) {
        fail(error, "%.300s would widen the policy, which grants only reading there", path);
        return NULL;
    }
    strlist_add(&narrowed->resolved, resolved);
    return TAKE(resolved);
}

/* A match that the parent policy does not grant is passed over, so that its name stays unknown. */
static int grant_matches(struct policy *narrowed, const struct plan *parent_plan,
                         const char *pattern, struct error *error)
{
    struct error ignored;
    struct policy only = {.workdir = narrowed->workdir,
                          .ro = {(char *[]){(char *)pattern, NULL}, 1}};
    AUTO_FILE_RULES struct file_rules rules = {0};
    size_t count = narrowed->ro.count;
    if (file_rules_expand(&rules, &only, parent_plan->host.current_directory, NULL, &ignored) ==
        0) {
        STRLIST_EACH (match, &rules.items->glob.matches) {
            char *resolved = resolve_if_granted(narrowed, parent_plan, match, MAY_READ, &ignored);
            if (resolved)
                strlist_add_owned(&narrowed->ro, resolved);
        }
    }
    if (narrowed->ro.count == count)
        return fail(error,
                    "ro: %.300s matches nothing that the policy grants, or cannot be searched "
                    "within the limits",
                    pattern);
    return 0;
}

/* A path that the parent policy does not grant looks missing from inside, and counts as that. */
static int add_tried_grants(struct policy *narrowed, const struct plan *parent_plan,
                            const struct strlist *paths, bool writable, struct error *error)
{
    STRLIST_EACH (path, paths) {
        AUTO_FREE char *real = realpath(path, NULL);
        if (!writable && has_wildcard(path)) {
            (void)grant_matches(narrowed, parent_plan, path, error);
        } else if (real && rights_to(parent_plan, real)) {
            char *resolved = resolve_if_granted(narrowed, parent_plan, path,
                                                writable ? MAY_WRITE : MAY_READ, error);
            if (!resolved)
                return fail_context(error, writable ? "rw_try" : "ro_try");
            strlist_add_owned(writable ? &narrowed->rw : &narrowed->ro, resolved);
        } else if (!writable) {
            strlist_add_once(&narrowed->ro_try, path);
        }
    }
    return 0;
}

static int replace_grants(struct policy *narrowed, const struct plan *parent_plan,
                          const struct policy *asked, bool writable, struct error *error)
{
    struct strlist *grants = writable ? &narrowed->rw : &narrowed->ro;
    strlist_free(grants);
    STRLIST_EACH (path, writable ? &asked->rw : &asked->ro) {
        if (!writable && has_wildcard(path)) {
            if (grant_matches(narrowed, parent_plan, path, error) < 0)
                return -1;
            continue;
        }
        char *resolved =
            resolve_if_granted(narrowed, parent_plan, path, writable ? MAY_WRITE : MAY_READ, error);
        if (!resolved)
            return fail_context(error, writable ? "rw" : "ro");
        strlist_add_owned(grants, resolved);
    }
    return add_tried_grants(narrowed, parent_plan, writable ? &asked->rw_try : &asked->ro_try,
                            writable, error);
}

/* The parent policy's patterns go on starting at its own workdir. */
static void anchor_patterns(struct strlist *list, size_t count, const char *workdir)
{
    for (size_t i = 0; i < count && workdir; i++) {
        AUTO_FREE char *pattern = list->items[i];
        list->items[i] = pattern[0] == '/' ? copy_string(pattern) : path_join(workdir, pattern);
    }
}

static int move_workdir(struct policy *narrowed, const struct plan *parent_plan, const char *path,
                        struct error *error)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (resolved && parent_plan->workdir && strcmp(resolved, parent_plan->workdir) == 0)
        return 0;
    if (narrowed->cow)
        return fail(error, "workdir: cannot change, because the layer belongs to it");
    const struct policy *parent_policy = &parent_plan->policy;
    const char *anchor = parent_policy->workdir ?: parent_plan->host.current_directory;
    anchor_patterns(&narrowed->ro, parent_policy->ro.count, anchor);
    anchor_patterns(&narrowed->hide, parent_policy->hide.count, anchor);
    anchor_patterns(&narrowed->mask, parent_policy->mask.count, anchor);
    bool writes = narrowed->write_workdir || narrowed->dry_run;
    free(narrowed->cache_project);
    narrowed->cache_project = plan_cache_project(parent_plan);
    free(narrowed->workdir);
    narrowed->workdir =
        resolve_if_granted(narrowed, parent_plan, path, writes ? MAY_WRITE : MAY_READ, error);
    return narrowed->workdir ? 0 : fail_context(error, "workdir");
}

/* `ro` inside something writable is a restriction, and stays when the request's list replaces it.
 */
static int keep_restrictions(struct policy *narrowed, const struct plan *parent_plan,
                             struct error *error)
{
    AUTO_RELEASE struct plan *plan = plan_files_of(&parent_plan->host, narrowed, error);
    if (!plan)
        return -1;
    const struct file_rules *rules = &parent_plan->rules;
    for (size_t i = 0; i < rules->count && rules->items[i].kind == RULE_RO; i++) {
        STRLIST_EACH (path, &rules->items[i].glob.matches) {
            AUTO_FREE char *resolved = realpath(path, NULL);
            if (resolved && rights_to(plan, resolved) & MAY_WRITE)
                strlist_add(&narrowed->ro, path);
        }
    }
    return 0;
}

/* The names in deny_exec are looked up on PATH. Where the request changes PATH, the programs that
 * they meant on the parent's PATH must stay denied. */
static void keep_denied_programs(struct policy *narrowed, const struct plan *parent_plan)
{
    AUTO_STRLIST struct strlist directories = {0};
    strlist_split(&directories, strlist_get(&parent_plan->environment, "PATH"), ":");
    STRLIST_EACH (name, &parent_plan->policy.deny_exec)
        STRLIST_EACH (directory, &directories)
            if (!strchr(name, '/'))
                strlist_add_owned(&narrowed->deny_exec, path_join(directory, name));
}

static bool affects_files(const struct settings *request)
{
    static const char *const names[] = {"preset",  "workdir", "cache",     "ro",
                                        "rw",      "env",     "unset-env", "inherit-env",
                                        "dry-run", "ro-try",  "rw-try"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (settings_has(request, names[i]))
            return true;
    return false;
}

/* Applies the request's workdir, ro, rw, hide, mask and dry_run, once the other keys are final.
 * Then checks that `narrowed` shows nothing of the host that the parent policy does not. */
static int narrow_paths(struct policy *narrowed, const struct policy *parent_policy,
                        const struct settings *request, struct error *error)
{
    const struct policy *asked = &request->values;
    if (settings_has(request, "dry-run") && parent_policy->dry_run && !asked->dry_run)
        return fail(error, "dry_run: false would widen the policy (remove the key)");
    narrowed->dry_run |= asked->dry_run;
    strlist_add_all(&narrowed->hide, &asked->hide);
    strlist_add_all(&narrowed->mask, &asked->mask);
    if (!affects_files(request))
        return 0;

    AUTO_HOST struct host host;
    host_describe(&host);
    AUTO_RELEASE struct plan *parent_plan = plan_files_of(&host, parent_policy, error);
    if (!parent_plan ||
        (asked->workdir && move_workdir(narrowed, parent_plan, asked->workdir, error) < 0))
        return -1;
    if ((settings_has(request, "rw") || settings_has(request, "rw-try")) &&
        replace_grants(narrowed, parent_plan, asked, true, error) < 0)
        return -1;
    if ((settings_has(request, "ro") || settings_has(request, "ro-try")) &&
        (replace_grants(narrowed, parent_plan, asked, false, error) < 0 ||
         keep_restrictions(narrowed, parent_plan, error) < 0))
        return -1;
    if (narrowed->preset != parent_policy->preset ||
        narrowed->inherit_env != parent_policy->inherit_env)
        keep_denied_programs(narrowed, parent_plan);
    return refuse_any_gain(parent_plan, narrowed, error);
}

int policy_narrow(struct policy *narrowed, const struct policy *parent_policy, const cJSON *request,
                  const char *other_keys, struct error *error)
{
    policy_copy(narrowed, parent_policy);
    if (!request)
        return 0;
    AUTO_SETTINGS struct settings asked = {0};
    if (settings_read_at(&asked, &request, other_keys ? other_keys : "", error) < 0)
        return -1;
    if (settings_has(&asked, "preset") && narrow_preset(narrowed, asked.values.preset, error) < 0)
        return -1;
    POLICY_OPTION_EACH (option)
        if (asked.given[option - options] &&
            narrow_key(narrowed, parent_policy, &asked.values, option, error) < 0)
            return -1;
    narrowed->timeout_given |= settings_has(&asked, "timeout");
    narrowed->allow_exec_given |= settings_has(&asked, "allow-exec");
    if (check_tmp_size(parent_policy, narrowed->tmp_size, error) < 0 ||
        policy_check_http_rules_kept(parent_policy, narrowed, error) < 0 ||
        narrow_environment(narrowed, parent_policy, &asked, error) < 0 ||
        narrow_paths(narrowed, parent_policy, &asked, error) < 0)
        return -1;
    settings_hide_in_workdir(&asked, narrowed);
    return policy_check(narrowed, error);
}
