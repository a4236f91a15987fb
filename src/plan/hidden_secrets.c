/* Hides the secrets that a broad grant would otherwise show.
 *
 * With --ro ~ or the minimal preset, a command could read SSH keys and cloud tokens. With --rw
 * /tmp, it could reach the sockets and scratch directories of other sandboxes. A command that
 * runs as the host's root owns /etc/shadow, and needs no capability to read it. Each such path
 * gets an entry that hides it. The namespaces backend mounts something empty there, and the
 * command's own nested namespaces cannot unmount that, because the kernel locks inherited mounts
 * together. The landlock backend leaves the path out of its rules.
 *
 * This runs after all grants are in the list, since a secret must be hidden at every place where
 * some grant shows it. A grant that names the secret itself still wins.
 *
 * References: mount_namespaces(7), on locked mounts; path_resolution(7).
 * Tests: tests/files.bats, tests/guard-files.bats, tests/privilege.bats, tests/homes.bats. */
#include "plan/plan_private.h"

#include "plan/known_tools.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/runtime_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* With more homes than this, stores that do not exist yet are not waited for. */
#define MAX_WATCHED_HOMES 8

/* A command could remove the search permission from a directory above a secret, so that the next
 * run finds nothing to hide, and then restore it in that run. So such a directory is hidden whole.
 */
static void hide_closed_directory(struct plan *plan, const char *path, const struct strlist *links)
{
    AUTO_FREE char *way = copy_string(path);
    if (links->count >= 2) {
        AUTO_FREE char *directory = path_parent(links->items[links->count - 2]);
        const char *target = links->items[links->count - 1];
        free(way);
        way = format_string("%s/%s/", target[0] == '/' ? "" : directory, target);
    }
    for (char *slash; (slash = strrchr(way, '/')) && slash != way;) {
        AUTO_RESOLVED struct resolved closed = {0};
        *slash = '\0';
        if (resolve_any_path(way, &closed) < 0)
            continue;
        if (closed.status.st_uid == plan->host.uid && !(closed.status.st_mode & S_IXUSR))
            mounts_restrict(plan, ORIGIN_POLICY, &closed, true);
        return;
    }
}

static void hide_if_there(struct plan *plan, const char *path, bool missing_too)
{
    AUTO_RESOLVED struct resolved secret = {0};
    if (resolve_any_path(path, &secret) == 0)
        mounts_restrict(plan, ORIGIN_GUARD, &secret, true);
    else if (errno == EACCES)
        hide_closed_directory(plan, path, &secret.links);
    else if (errno == ENOENT && missing_too)
        covers_add_missing(plan, COVER_HIDE, ORIGIN_GUARD, path);
    else
        plan_defer_error(plan, path);
}

/* Whether some grant shows `path` or a part of it. Toolchain grants hold only code, and do not
 * count. */
static bool is_exposed(const struct plan *plan, const char *path, bool or_a_part)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->kind != MOUNT_BIND || mount->origin == ORIGIN_TOOLCHAIN)
            continue;
        if (path_is_within(path, mount->source))
            return true;
        if (or_a_part && path_is_within(mount->source, path) &&
            mount->source[strlen(path) + 1] == '.')
            return true;
    }
    return false;
}

/* Hides what other users may not read, for a command that runs as the host's root. */
static void hide_root_only(struct plan *plan, const char *path, int depth)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, path);
    for (struct dirent *entry; directory && (errno = 0, entry = next_entry(directory));) {
        struct resolved file = {0};
        if (entry->d_type == DT_LNK ||
            strspn(entry->d_name, "0123456789") == strlen(entry->d_name) ||
            fstatat(dirfd(directory), entry->d_name, &file.status, AT_SYMLINK_NOFOLLOW) < 0) {
            plan_defer_error(plan, path);
            continue;
        }
        AUTO_FREE char *child = file.path = path_join(path, entry->d_name);
        const struct mount *outer =
            file.status.st_mode & S_IROTH ? NULL : plan_mount_at(plan, child);
        if (outer && outer->kind == MOUNT_PROC)
            mounts_add(plan, MOUNT_HIDE, ORIGIN_GUARD, NULL, child)->mode = file.status.st_mode;
        else if (outer && !outer->writable)
            mounts_restrict(plan, ORIGIN_GUARD, &file, true);
        else if (S_ISDIR(file.status.st_mode) && depth > 1)
            hide_root_only(plan, child, depth - 1);
    }
    plan_defer_error(plan, path); /* unless the listing simply came to its end */
}

static void hide_own_directory(struct plan *plan, const char *path)
{
    /* It must exist to be hidden. Otherwise a later sandbox would create it in plain sight. */
    if (is_exposed(plan, path, false) && (mkdir(path, 0700) == 0 || access(path, F_OK) == 0))
        hide_if_there(plan, path, true);
}

static void hide_stores(struct plan *plan, char *home, bool missing_too)
{
    AUTO_STRLIST struct strlist stores = {0};
    known_tools_locate(&(struct host){.home = home}, TOOL_COLUMN(credentials), &stores);
    STRLIST_EACH (path, &stores)
        if (!plan->workdir || !path_is_within(plan->workdir, path))
            hide_if_there(plan, path, missing_too);
}

/* The current directory is shared only if it holds no home. */
static bool may_show_homes(const struct plan *plan, const struct mount *mount)
{
    if (mount->kind != MOUNT_BIND || !S_ISDIR(mount->mode))
        return false;
    if (mount->origin == ORIGIN_SYSTEM)
        return plan->policy.show_all_files &&
               !(plan->host.home && path_is_within(mount->source, plan->host.home));
    return mount->origin == ORIGIN_POLICY ||
           (mount->origin == ORIGIN_WORKDIR && plan->policy.workdir);
}

static void hide_in_other_homes(struct plan *plan)
{
    struct home_search found = {0};
    for (const struct mount *at = plan->mounts; at < plan->mounts + plan->mount_count; at++) {
        if (!may_show_homes(plan, at))
            continue;
        AUTO_FREE char *above = home_above(at->source);
        if (above)
            strlist_add_once(&found.homes, above);
        homes_find(&found, at->source);
    }
    plan->is_search_incomplete |= found.visited > MAX_HOME_CANDIDATES;
    if (found.visited > MAX_HOME_CANDIDATES)
        strlist_printf(&plan->warnings,
                       "only %d directories were checked for homes, so the credential stores in "
                       "others are not hidden (grant less)",
                       MAX_HOME_CANDIDATES);
    STRLIST_EACH (home, &found.homes) {
        struct stat status;
        if ((plan->host.home && strcmp(home, plan->host.home) == 0) ||
            (access(home, X_OK) < 0 && lstat(home, &status) == 0 &&
             status.st_uid != plan->host.uid))
            continue;
        hide_stores(plan, home, found.homes.count <= MAX_WATCHED_HOMES);
    }
    strlist_free(&found.homes);
}

/* Whether a cache holds `path`, by that name or by way of one of the plan's symlinks. */
static bool may_be_in_cache(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->mount_count; i++)
        if ((plan->mounts[i].is_cache || plan->mounts[i].is_mirrored ||
             plan->mounts[i].kind == MOUNT_LINK) &&
            path_is_within(path, plan->mounts[i].dest))
            return true;
    return false;
}

void plan_hidden_secrets(struct plan *plan)
{
    if (plan->choice.backend == BACKEND_NONE)
        return;
    bool shows_home = plan->host.home && is_exposed(plan, plan->host.home, true);
    if (shows_home || plan->caches.store) {
        AUTO_STRLIST struct strlist stores = {0};
        known_tools_locate(&plan->host, TOOL_COLUMN(credentials), &stores);
        STRLIST_EACH (path, &stores)
            if ((!plan->workdir || !path_is_within(plan->workdir, path)) &&
                (shows_home || may_be_in_cache(plan, path)))
                hide_if_there(plan, path, true);
    }
    hide_in_other_homes(plan);
    hide_own_directory(plan, plan->host.runtime_directory);
    for (const char *const *base = scratch_bases; *base; base++) {
        AUTO_FREE char *shared = scratch_parent(*base, plan->host.uid);
        hide_own_directory(plan, shared);
    }
    if (plan->host.uid == 0 && !plan->choice.maps_root) {
        hide_root_only(plan, "/etc", 8);
        if (plan_has_namespaces(plan))
            hide_root_only(plan, "/proc", 1);
    }
}
