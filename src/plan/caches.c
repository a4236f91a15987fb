/* Plans --cache, and the tools' caches of the dev preset.
 *
 * Tools trust their caches, so a command that could write to the host's would get its code run
 * outside by the next build. A cache is therefore listed as a read-only grant, which is what it is
 * to the host, and init puts an overlay in its place (overlay/cache_mount.c).
 *
 * Any program may keep a token in ~/.cache. All of it takes writes, but the host's content shows
 * only in the parts that the table of tools or the caller names.
 *
 * This runs after the toolchains, whose read-only parts it replaces, and before anything is hidden,
 * so that --hide and the credential stores apply inside a cache as in any other grant.
 *
 * References: the kernel's Documentation/filesystems/overlayfs.rst.
 * Tests: tests/caches.bats, tests/caches-tools.bats. */
#include "plan/plan_private.h"

#include "plan/known_tools.h"
#include "util/memory.h"
#include "util/mount_table.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>

#define MAX_CACHES 64

static const struct known_tool all_tools = {.name = "most tools"};

void cache_free(struct cache *cache)
{
    resolved_free(&cache->path);
}

int cache_resolve(const struct plan *plan, const char *path, struct cache *cache,
                  struct error *error)
{
    AUTO_FREE char *existing = copy_string(path);
    while (resolve_path(plan, *existing ? existing : "/", &cache->path, error) < 0) {
        if (error->code != ENOENT || !*existing)
            return -1;
        resolved_free(&cache->path);
        *strrchr(existing, '/') = '\0';
    }
    const char *rest = path + strlen(existing);
    if (!S_ISDIR(cache->path.status.st_mode))
        return fail(error, "%s is not a directory (name the one that it is in)", existing);
    if (strstr(rest, "/.."))
        return fail(error, "%s leads through a missing directory (correct the path)", path);
    AUTO_FREE char *joined = format_string("%s%s", cache->path.path, rest);
    free(cache->path.path);
    cache->path.path = path_normalize(joined);
    cache->exists = !*rest;
    return 0;
}

static int check_mounts(const struct strlist *mount_points, const char *path, struct error *error)
{
    const char *inside = mount_table_inside(mount_points, path);
    if (!inside && !path_is_within(path, "/proc") && !path_is_within(path, "/sys"))
        return 0;
    return fail(error,
                "overlayfs cannot show %s, because of the mount at %s (give --cache the "
                "directories beside that)",
                path, inside ?: path);
}

static void add_at(struct plan *plan, enum origin origin, const struct cache *cache,
                   const char *dest)
{
    struct mount *mount = mounts_bind(plan, origin, &cache->path, dest, false);
    mount->is_cache = mount->as_caller = true;
}

static void add_cache(struct plan *plan, enum origin origin, const struct cache *cache)
{
    const char *path = cache->path.path;
    mounts_drop_built_in(plan, path);
    mounts_add_links(plan, origin, &cache->path);
    for (size_t i = 0, count = plan->mount_count; i < count; i++) {
        const struct mount *moved = &plan->mounts[i];
        if (moved->kind != MOUNT_BIND || moved->origin < ORIGIN_WORKDIR ||
            strcmp(moved->source, moved->dest) == 0 || !path_is_within(path, moved->source))
            continue;
        AUTO_FREE char *dest = format_string("%s%s", moved->dest, path + strlen(moved->source));
        add_at(plan, origin, cache, dest);
    }
    add_at(plan, origin, cache, path);
    if (!cache->exists)
        strlist_add(&plan->caches.absent, path);
    const struct stat *status = &cache->path.status;
    bool is_own = status->st_uid == plan->host.uid;
    if (cache->exists && plan->host.uid != 0 &&
        (is_own ? status->st_gid != plan->host.gid : origin == ORIGIN_POLICY))
        strlist_printf(&plan->warnings,
                       "the cache %s has another owner or group, so what the host has in it cannot "
                       "be changed (see chown and newgrp)",
                       path);
}

static void show_in_filtered(struct plan *plan, const char *path)
{
    const char *filtered = plan->caches.filtered;
    if (filtered && path_is_within(path, filtered) && strcmp(path, filtered) != 0)
        strlist_add(&plan->caches.shown, path);
}

static void show_cache(struct plan *plan, const struct cache *cache)
{
    show_in_filtered(plan, cache->path.path);
    for (size_t i = 0; i < cache->path.links.count; i += 2)
        show_in_filtered(plan, cache->path.links.items[i]);
}

static int plan_named_cache(struct plan *plan, const struct strlist *mount_points, const char *path,
                            struct error *error)
{
    AUTO_CACHE struct cache cache = {0};
    if (cache_resolve(plan, path, &cache, error) < 0 ||
        check_mounts(mount_points, cache.path.path, error) < 0)
        return -1;
    const struct mount *same = plan_mount_at(plan, cache.path.path);
    if (same && !same->is_cache && same->origin >= ORIGIN_WORKDIR &&
        strcmp(same->dest, cache.path.path) == 0)
        return fail(error, "%s is the workdir, or has another rule (keep one of them)", same->dest);
    if (plan->caches.filtered && path_is_within(plan->caches.filtered, cache.path.path))
        free(TAKE(plan->caches.filtered));
    show_cache(plan, &cache);
    add_cache(plan, ORIGIN_POLICY, &cache);
    return 0;
}

/* A variable such as XDG_CACHE_HOME=$HOME must not show more than a cache. */
int cache_check_breadth(const struct plan *plan, const char *given, const struct cache *cache,
                        struct error *error)
{
    const char *path = cache->path.path;
    const char *second = strchr(path + 1, '/');
    bool is_deep_in_system = is_system_path(path) && second && strchr(second + 1, '/');
    if (is_too_broad(plan, path) && !is_deep_in_system)
        return fail(error, "%s holds more than a cache (name it with --cache)", given);
    return 0;
}

/* Whether the caller's own rules, or another cache, have settled what is at the path. */
static bool is_settled(const struct plan *plan, const struct cache *cache)
{
    const struct mount *outer = plan_mount_at(plan, cache->path.path);
    if (!outer)
        return false;
    if (outer->kind != MOUNT_BIND)
        return outer->origin >= ORIGIN_WORKDIR;
    /* sbxrun makes no mount point in a directory of the host's. */
    return outer->is_cache || outer->writable || !cache->exists;
}

static void set_default(struct plan *plan, const char *name, const char *value)
{
    if (!strlist_get(&plan->environment, name))
        strlist_set(&plan->environment, name, value);
}

void cache_set_defaults(struct plan *plan, const struct known_tool *tool)
{
    AUTO_STRLIST struct strlist settings = {0};
    strlist_split(&settings, tool->cache_settings ?: "", " =");
    for (size_t i = 0; i + 1 < settings.count; i += 2)
        set_default(plan, settings.items[i], settings.items[i + 1]);
}

/* A tool also writes beside its cache, in the directory that the variable names. */
static void pass_variable(struct plan *plan, const char *name, const char *path)
{
    const char *value = strlist_get(&plan->host.environment, name);
    set_default(plan, name, value);
    AUTO_FREE char *directory = path_normalize(value);
    if (path_is_within(path, directory) && strcmp(path, directory) != 0 &&
        !is_too_broad(plan, directory) && !plan_mount_at(plan, directory))
        mounts_add(plan, MOUNT_SCRATCH, ORIGIN_SYSTEM, NULL, directory);
}

/* Before the cache is added, since that drops the grants of the toolchains in it. */
static void filter_cache(struct plan *plan, const char *path)
{
    const struct mount *outer = plan_mount_at(plan, path);
    if (outer && outer->kind == MOUNT_BIND && outer->origin >= ORIGIN_WORKDIR)
        return;
    plan->caches.filtered = copy_string(path);
    for (const struct mount *at = plan->mounts; at < plan->mounts + plan->mount_count; at++)
        if (at->kind == MOUNT_LINK || (at->kind == MOUNT_BIND && at->origin < ORIGIN_WORKDIR))
            show_in_filtered(plan, at->kind == MOUNT_LINK ? at->dest : at->source);
}

char *cache_locate(const struct plan *plan, char *location, char **variable, bool *must_exist)
{
    *must_exist = ends_with(location, "?");
    location[strcspn(location, "?")] = '\0';
    return location_path(&plan->host, location, variable);
}

static void plan_tool_cache(struct plan *plan, const struct strlist *mount_points,
                            const struct known_tool *tool, char *location)
{
    bool must_exist;
    AUTO_FREE char *variable = NULL;
    AUTO_FREE char *path = cache_locate(plan, location, &variable, &must_exist);
    AUTO_CACHE struct cache cache = {0};
    struct error error;
    if (!path)
        return;
    int status = cache_resolve(plan, path, &cache, &error);
    if (status == 0 && must_exist && !cache.exists)
        return;
    if (status == 0)
        status = cache_check_breadth(plan, path, &cache, &error);
    bool is_new = status == 0 && !is_settled(plan, &cache);
    if (status < 0 || (is_new && check_mounts(mount_points, cache.path.path, &error) < 0)) {
        strlist_printf(&plan->warnings, "the cache of %s is not kept: %s", tool->name, error.text);
        return;
    }
    if (is_new && tool == &all_tools)
        filter_cache(plan, cache.path.path);
    show_cache(plan, &cache);
    if (is_new)
        add_cache(plan, ORIGIN_TOOLCHAIN, &cache);
    else
        mounts_add_links(plan, ORIGIN_TOOLCHAIN, &cache.path);
    if (variable)
        pass_variable(plan, variable, cache.path.path);
    if (tool->cache_variable && cache.exists)
        set_default(plan, tool->cache_variable, path);
}

/* People move a large cache to another disk, and leave a symlink in ~/.cache. */
static void plan_xdg_cache(struct plan *plan, const struct strlist *mount_points,
                           const struct known_tool *tool, const char *name)
{
    AUTO_FREE char *path = path_join(plan->caches.filtered, name);
    struct stat status;
    show_in_filtered(plan, path);
    if (lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
        return;
    AUTO_FREE char *location = format_string("$XDG_CACHE_HOME/%s|~/.cache/%s", name, name);
    plan_tool_cache(plan, mount_points, tool, location);
}

static void plan_index(struct plan *plan, const char *location)
{
    AUTO_FREE char *path = location_path(&plan->host, location, NULL);
    AUTO_FREE char *directory = path ? path_parent(path) : NULL;
    AUTO_FREE char *real = directory ? realpath(directory, NULL) : NULL;
    const struct mount *outer = real ? plan_mount_at(plan, real) : NULL;
    if (outer && outer->is_cache)
        strlist_add_owned(&plan->caches.indexes, path_join(real, path_name(path)));
}

static void plan_tool_caches(struct plan *plan, const struct strlist *mount_points)
{
    char shared[] = "$XDG_CACHE_HOME|~/.cache";
    plan_tool_cache(plan, mount_points, &all_tools, shared);
    KNOWN_TOOL_EACH (tool) {
        AUTO_STRLIST struct strlist locations = {0}, names = {0};
        strlist_split(&names, plan->caches.filtered && tool->xdg_caches ? tool->xdg_caches : "",
                      " ");
        STRLIST_EACH (name, &names)
            plan_xdg_cache(plan, mount_points, tool, name);
        strlist_split(&locations, tool->caches ?: "", " ");
        STRLIST_EACH (location, &locations)
            plan_tool_cache(plan, mount_points, tool, location);
        if (tool->cache_index)
            plan_index(plan, tool->cache_index);
        cache_set_defaults(plan, tool);
    }
}

/* Making an overlay takes as long as dozens of other mounts, so the caches in the home directory
 * share one where the kernel allows it. */
static void choose_bases(struct plan *plan, const struct strlist *mount_points)
{
    const char *home = plan->host.home;
    bool shares = home && !mount_table_inside(mount_points, home);
    AUTO_STRLIST struct strlist wanted = {0};
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->is_cache)
            strlist_add(&wanted,
                        shares && path_is_within(mount->source, home) ? home : mount->source);
    }
    strlist_sort(&wanted);
    STRLIST_EACH (base, &wanted) {
        bool is_covered = false;
        STRLIST_EACH (outer, &plan->caches.bases)
            is_covered = is_covered || path_is_within(base, outer);
        if (!is_covered)
            strlist_add(&plan->caches.bases, base);
    }
}

bool plan_omit_from_cache(struct plan *plan, const struct mount *outer, enum origin origin,
                          const char *path)
{
    if (!outer->is_cache || origin != ORIGIN_GUARD || strcmp(path, outer->source) == 0)
        return false;
    /* A missing directory is left out whole, since the way to a secret in it would show. */
    AUTO_FREE char *omitted = copy_string(path);
    for (struct stat status;;) {
        AUTO_FREE char *parent = path_parent(omitted);
        if (strcmp(parent, outer->source) == 0 ||
            (lstat(parent, &status) == 0 && S_ISDIR(status.st_mode)))
            break;
        omitted[strlen(parent)] = '\0';
    }
    strlist_add_once(&plan->caches.omitted, omitted);
    strlist_sort(&plan->caches.omitted);
    return true;
}

bool cache_plan_withholds(const struct cache_plan *caches, const char *path)
{
    return path_is_within_any(path, &caches->omitted) ||
           (caches->filtered && path_is_within(path, caches->filtered) &&
            !path_is_within_any(path, &caches->shown));
}

char *plan_cache_project(const struct plan *plan)
{
    const char *start = plan->workdir ?: plan->host.current_directory;
    if (plan->policy.cache_project)
        return copy_string(plan->policy.cache_project);
    return start ? cache_project_of(&plan->host, start) : NULL;
}

static int choose_store(struct plan *plan, struct error *error)
{
    AUTO_FREE char *stores = cache_stores_path(&plan->host);
    if (!stores)
        return fail(error, "there is no home directory to keep a store in (set XDG_STATE_HOME)");
    AUTO_FREE char *project = plan_cache_project(plan);
    AUTO_FREE char *name = project ? cache_store_name(project) : NULL;
    if (!name)
        return fail(error, "the project's directory cannot be found (name it with --workdir)");
    plan->caches.project = TAKE(project);
    plan->caches.store = path_join(stores, name);
    return 0;
}

int plan_caches(struct plan *plan, struct error *error)
{
    const struct policy *policy = &plan->policy;
    bool has_tools = policy->tool_caches && !policy->rootfs && !plan->choice.lacks_caches;
    if (plan->choice.backend == BACKEND_NONE || (!has_tools && !policy->cache.count))
        return 0;
    if (policy->cache.count > MAX_CACHES)
        return fail(error, "--cache: at most %d paths (name a directory above them)", MAX_CACHES);
    AUTO_STRLIST struct strlist mount_points = {0};
    if ((plan_has_namespaces(plan) && mount_table_points(&mount_points, error) < 0) ||
        choose_store(plan, error) < 0) {
        if (policy->cache.count)
            return fail_context(error, "--cache");
        strlist_printf(&plan->warnings, CACHES_NOT_KEPT "%s", error->text);
        return 0;
    }
    if (!plan_has_namespaces(plan))
        return plan_mirrors(plan, has_tools, error);
    if (has_tools)
        plan_tool_caches(plan, &mount_points);
    STRLIST_EACH (path, &policy->cache)
        if (plan_named_cache(plan, &mount_points, path, error) < 0)
            return fail_context(error, "--cache");
    choose_bases(plan, &mount_points);
    return 0;
}

void cache_plan_free(struct cache_plan *caches)
{
    free(caches->project);
    free(caches->store);
    strlist_free(&caches->bases);
    strlist_free(&caches->absent);
    strlist_free(&caches->omitted);
    strlist_free(&caches->indexes);
    free(caches->filtered);
    strlist_free(&caches->shown);
    for (size_t i = 0; i < caches->mirror_count; i++) {
        free(caches->mirrors[i].path);
        free(caches->mirrors[i].source);
        free(caches->mirrors[i].link);
    }
    free(caches->mirrors);
    strlist_free(&caches->variables);
    strlist_free(&caches->copies);
}
