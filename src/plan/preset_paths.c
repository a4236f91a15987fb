/* Keeps commands from changing the caller's own presets.
 *
 * A command that could write ~/.config/sbxrun/presets/work.json could grant itself anything in the
 * next run. The same goes for a symlink on the way there, and for the file that a symlinked preset
 * leads to, which often lies in a checkout of dot files. All of these are protected wherever a
 * writable grant shows them, in the usual directory as well as in that of XDG_CONFIG_HOME. Like
 * git's hooks, one can be opened by naming it in --rw, and --apply holds changes to them back.
 *
 * References: symlink(7), the XDG Base Directory Specification.
 * Tests: tests/presets.bats */
#include "plan/plan_private.h"

#include "policy/own_presets.h"
#include "util/memory.h"
#include "util/path.h"

#include <errno.h>
#include <string.h>

#define REASON "later runs take their presets from here"

/* Starting in a directory is not the same as asking for it by name. */
static void close_workdir_within(struct plan *plan, const char *path)
{
    for (struct mount *at = plan->mounts; at < plan->mounts + plan->mount_count; at++) {
        if (at->kind != MOUNT_BIND || !at->writable || at->origin != ORIGIN_WORKDIR ||
            plan_is_layered(plan, at) || !path_is_within(at->source, path))
            continue;
        at->writable = false;
        plan_warn_of_path(plan, at->source, "is read-only unless you name it in --rw", REASON);
    }
}

/* A command can close a directory on the way with chmod, so that the next run finds no symlinks. */
static void warn_if_closed(struct plan *plan, const char *directory)
{
    AUTO_FREE char *closed = copy_string(directory);
    struct stat status = {0};
    while (lstat(closed, &status) < 0 && strrchr(closed, '/') > closed)
        *strrchr(closed, '/') = '\0';
    if (status.st_uid == plan->host.uid)
        plan_warn_of_path(
            plan, closed,
            "cannot be searched, so the files that your presets link to are not protected",
            "open it with chmod u+rX");
}

static void protect_directory(struct plan *plan, const char *directory)
{
    AUTO_STRLIST struct strlist paths = {0};
    int status = own_presets_sources(directory, &paths);
    if (status < 0 && errno == EACCES)
        warn_if_closed(plan, directory);
    else if (status < 0)
        plan_defer_error(plan, directory);
    STRLIST_EACH (path, &paths) {
        /* A path that exists can be protected by a mount, which slows no other write. */
        if (plan_may_write(plan, path))
            (void)make_own_directories(directory);
        close_workdir_within(plan, path);
        plan_protect(plan, path, HOST_MAY_CREATE, REASON);
    }
}

void plan_own_presets(struct plan *plan)
{
    AUTO_STRLIST struct strlist directories = {0};
    const char *home = strlist_get(&plan->host.environment, "HOME");
    if (plan->choice.backend != BACKEND_NONE)
        own_presets_directories(&directories,
                                strlist_get(&plan->host.environment, "XDG_CONFIG_HOME"),
                                home && home[0] == '/' ? home : plan->host.home);
    STRLIST_EACH (directory, &directories)
        protect_directory(plan, directory);
}
