/* Plans the caches where there are no mounts, and so no overlay.
 *
 * Tools trust their caches, so the command must never write to the host's. It gets those read-only,
 * and uses a mirror of each in the project's store (overlay/cache_mirror.c). A mirror lies at its
 * cache's path beneath one directory. Landlock opens only the mirrors that this plan names.
 *
 * A mirror keeps copies from earlier runs, which no rule on the host's path can hide. So a run that
 * hides any part of a cache gets no mirrors.
 *
 * References: landlock(7).
 * Tests: tests/caches-landlock.bats */
#include "plan/plan_private.h"

#include "plan/known_tools.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MAX_PROJECT_DIRECTORIES 32
#define MAX_PROJECT_NAMES 2000
#define SHARED_CACHE "$XDG_CACHE_HOME|~/.cache"

/* Adds the names in a directory, and in as many of those directly beneath it as `*room` allows. */
static void list_names(const char *path, int *room, struct strlist *names)
{
    AUTO_STRLIST struct strlist inner = {0};
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, path);
    for (struct dirent *entry;
         directory && names->count < MAX_PROJECT_NAMES && (entry = next_entry(directory));) {
        strlist_add(names, entry->d_name);
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.' ||
            is_among(entry->d_name, "node_modules") || !room || (*room)-- <= 0)
            continue;
        strlist_add_owned(&inner, path_join(path, entry->d_name));
    }
    STRLIST_EACH (child, &inner)
        list_names(child, NULL, names);
}

static void mark_used(struct plan *plan)
{
    struct cache_plan *caches = &plan->caches;
    AUTO_STRLIST struct strlist names = {0};
    if (plan->directory && strcmp(plan->directory, caches->project) != 0)
        list_names(plan->directory, NULL, &names);
    list_names(caches->project, &(int){MAX_PROJECT_DIRECTORIES}, &names);
    for (struct mirror *at = caches->mirrors; at < caches->mirrors + caches->mirror_count; at++) {
        const char *files = at->tool ? at->tool->mirror.used_with : NULL;
        at->is_used = !files;
        STRLIST_EACH (name, &names)
            at->is_used = at->is_used || (at->source && is_among(name, files));
    }
}

bool cache_plan_mirrors(const struct cache_plan *caches, const char *path)
{
    for (size_t i = 0; i < caches->mirror_count; i++)
        if (path_is_within(path, caches->mirrors[i].path))
            return true;
    return false;
}

/* Unless `shown` is NULL, the mirror starts with the host's content. */
static struct mirror *add_mirror(struct plan *plan, enum origin origin, const char *path,
                                 const struct cache *shown, const struct known_tool *tool)
{
    struct cache_plan *caches = &plan->caches;
    struct mirror mirror = {copy_string(path), .tool = tool};
    if (!cache_plan_mirrors(caches, path) && plan->host.home &&
        path_is_within(path, plan->host.home))
        mirror.link = copy_string(path);
    if (shown && shown->exists) {
        mirror.source = copy_string(shown->path.path);
        mounts_drop_built_in(plan, mirror.source);
        mounts_bind(plan, origin, &shown->path, mirror.source, false)->is_mirrored = true;
    }
    caches->mirrors = reallocate(caches->mirrors, caches->mirror_count + 1, sizeof mirror);
    caches->mirrors[caches->mirror_count] = mirror;
    return &caches->mirrors[caches->mirror_count++];
}

static void lead_to_mirror(struct plan *plan, const char *variable, const char *path)
{
    const char *given = strlist_get(&plan->environment, variable);
    if (given && strcmp(given, path) != 0)
        return;
    strlist_set(&plan->environment, variable, path);
    strlist_add_once(&plan->caches.variables, variable);
}

/* A variable that names a directory above the cache is not passed on, so the tool looks in its
 * usual place. */
static void follow_variable(struct plan *plan, struct mirror *mirror, const char *variable,
                            const char *location, bool is_nested)
{
    const char *value = strlist_get(&plan->host.environment, variable);
    const char *last = strrchr(location, '|');
    AUTO_FREE char *named = path_normalize(value);
    if (strcmp(named, mirror->path) == 0) {
        lead_to_mirror(plan, variable, value);
    } else if (last && !is_nested) {
        free(mirror->link);
        mirror->link = location_path(&plan->host, last + 1, NULL);
    }
}

/* Whether the caller's own rules have settled what is at the path. */
static bool is_settled(const struct plan *plan, const char *path)
{
    const struct mount *outer = plan_mount_at(plan, path);
    return outer && outer->kind == MOUNT_BIND && outer->writable;
}

/* No link can lead from a mirror to a grant inside its cache, so the grant wins. Without a mirror
 * of all of ~/.cache, the tools' parts of it get their own. */
static bool yields_to_grant(struct plan *plan, const struct known_tool *tool, const char *path)
{
    for (const struct mount *at = plan->mounts; at < plan->mounts + plan->mount_count; at++) {
        if (at->kind != MOUNT_BIND || at->is_mirrored || !path_is_within(at->dest, path) ||
            (tool && at->origin < ORIGIN_WORKDIR))
            continue;
        if (tool && strcmp(at->dest, path) != 0)
            strlist_printf(&plan->warnings,
                           "the cache of %s is not kept: the landlock backend cannot grant %s "
                           "inside it",
                           tool->name, at->dest);
        return true;
    }
    return false;
}

/* `tool` is NULL for all of ~/.cache, where programs also keep tokens. */
static void mirror_location(struct plan *plan, const struct known_tool *tool, char *location)
{
    bool must_exist;
    AUTO_FREE char *variable = NULL;
    AUTO_FREE char *path = cache_locate(plan, location, &variable, &must_exist);
    AUTO_CACHE struct cache cache = {0};
    struct error error;
    if (!path || (must_exist && access(path, F_OK) < 0))
        return;
    if (cache_resolve(plan, path, &cache, &error) < 0 ||
        cache_check_breadth(plan, path, &cache, &error) < 0) {
        strlist_printf(&plan->warnings, "the cache of %s is not kept: %s",
                       tool ? tool->name : "most tools", error.text);
        return;
    }
    if (is_settled(plan, cache.path.path) || yields_to_grant(plan, tool, cache.path.path))
        return;
    bool is_nested = cache_plan_mirrors(&plan->caches, path);
    struct mirror *mirror = add_mirror(plan, ORIGIN_TOOLCHAIN, path, tool ? &cache : NULL, tool);
    if (variable)
        follow_variable(plan, mirror, variable, location, is_nested);
    if (tool && tool->cache_variable && cache.exists)
        lead_to_mirror(plan, tool->cache_variable, path);
    if (tool && tool->mirror.setting && cache.exists)
        strlist_put(&plan->environment, tool->mirror.setting);
}

static void mirror_tool(struct plan *plan, const struct known_tool *tool, bool has_shared)
{
    AUTO_STRLIST struct strlist names = {0}, locations = {0};
    strlist_split(&names, tool->xdg_caches ?: "", " ");
    STRLIST_EACH (name, &names)
        strlist_printf(&locations, "$XDG_CACHE_HOME/%s|~/.cache/%s%s", name, name,
                       has_shared ? "?" : "");
    strlist_split(&locations, tool->caches ?: "", " ");
    STRLIST_EACH (location, &locations)
        mirror_location(plan, tool, location);
    cache_set_defaults(plan, tool);
    AUTO_FREE char *path =
        tool->mirror.variable ? location_path(&plan->host, tool->mirror.location, NULL) : NULL;
    if (path && cache_plan_mirrors(&plan->caches, path))
        lead_to_mirror(plan, tool->mirror.variable, path);
}

static int mirror_named(struct plan *plan, const char *given, struct error *error)
{
    AUTO_CACHE struct cache cache = {0};
    AUTO_FREE char *path = path_normalize(given);
    if (cache_resolve(plan, given, &cache, error) < 0)
        return -1;
    if (is_settled(plan, cache.path.path))
        return fail(error,
                    "the landlock backend cannot protect %s in a writable grant (move it out, or "
                    "use --backend namespaces)",
                    path);
    add_mirror(plan, ORIGIN_POLICY, path, &cache, NULL);
    return 0;
}

static bool overlaps_source(const struct cache_plan *caches, const char *path)
{
    for (size_t i = 0; i < caches->mirror_count; i++) {
        const char *source = caches->mirrors[i].source;
        if (source && (path_is_within(path, source) || path_is_within(source, path)))
            return true;
    }
    return false;
}

/* The host may have deleted the original, or an earlier --cache may have put it in ~/.cache. */
static bool has_copy(const struct cache_plan *caches, const char *path)
{
    AUTO_FREE char *copy = format_string("%s/" CACHE_MIRRORS "%s", caches->store, path);
    return cache_plan_mirrors(caches, path) && access(copy, F_OK) == 0;
}

/* Returns a rule that hides a part of what the mirrors may hold, or NULL. */
static const struct file_rule *find_hiding_rule(const struct plan *plan)
{
    const struct cache_plan *caches = &plan->caches;
    for (size_t i = 0; i < plan->rules.count; i++) {
        const struct file_rule *rule = &plan->rules.items[i];
        if (rule->kind == RULE_RO)
            continue;
        if (rule->is_pattern && rule->glob.base && has_copy(caches, rule->glob.base))
            return rule;
        STRLIST_EACH (match, &rule->glob.matches) {
            AUTO_FREE char *real = realpath(match, NULL) ?: path_normalize(match);
            if (overlaps_source(caches, real) || has_copy(caches, real))
                return rule;
        }
    }
    return NULL;
}

int plan_mirrors(struct plan *plan, bool has_tools, struct error *error)
{
    char shared[] = SHARED_CACHE;
    if (has_tools)
        mirror_location(plan, NULL, shared);
    bool has_shared = plan->caches.mirror_count;
    KNOWN_TOOL_EACH (tool)
        if (has_tools)
            mirror_tool(plan, tool, has_shared);
    STRLIST_EACH (path, &plan->policy.cache)
        if (mirror_named(plan, path, error) < 0)
            return fail_context(error, "--cache");
    mark_used(plan);
    const struct file_rule *rule = find_hiding_rule(plan);
    if (rule)
        fail(&plan->caches.refusal, "the landlock backend cannot apply %s %s to a cache (drop it)",
             file_rule_flag(rule), rule->text);
    return 0;
}
