/* Decides which store is a project's, and keeps all stores out of every sandbox's reach.
 *
 * What is in a store runs in the project's later sandboxes. A command that could write to another
 * project's store could take that project over. So a store is chosen by nothing that a command can
 * write, such as the content of a .git file, but by the path, inode and birth time of the project's
 * directory. A second project at a deleted one's path therefore starts with an empty store. The
 * directory of all stores is hidden wherever a grant shows it, and a grant inside it is refused.
 * That runs after all grants are in the list.
 *
 * References: statx(2), on stx_btime.
 * Tests: tests/caches.bats. */
#include "plan/plan_private.h"

#include "plan/known_tools.h"
#include "util/memory.h"
#include "util/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define USUAL_STORES "~/.local/state/sbxrun/caches"

char *cache_stores_path(const struct host *host)
{
    return location_path(host, "$XDG_STATE_HOME/sbxrun/caches|" USUAL_STORES, NULL);
}

char *cache_state_directory(const char *mirrors)
{
    AUTO_FREE char *above = path_join(mirrors, "../../..");
    return path_normalize(above);
}

char *cache_project_of(const struct host *host, const char *directory)
{
    const struct plan context = {.host = *host};
    AUTO_FREE char *top = copy_string(directory);
    while (!is_too_broad(&context, top)) {
        AUTO_FREE char *git = path_join(top, ".git");
        struct stat status;
        if (lstat(git, &status) == 0)
            return TAKE(top);
        AUTO_FREE char *inner = top;
        top = path_parent(inner);
    }
    return copy_string(directory);
}

char *cache_name_for(const char *path)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *path; path++)
        hash = (hash ^ (unsigned char)*path) * 0x100000001b3;
    return format_string("%016" PRIx64, hash);
}

char *cache_store_name(const char *project)
{
    struct statx status;
    if (statx(AT_FDCWD, project, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) < 0)
        return NULL;
    if (!(status.stx_mask & STATX_BTIME))
        status.stx_btime = (struct statx_timestamp){0};
    AUTO_FREE char *name = cache_name_for(project);
    return format_string("%s-%llx-%llx.%x", name, (unsigned long long)status.stx_ino,
                         (unsigned long long)status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

static int hide_stores(struct plan *plan, const char *path, struct error *error)
{
    AUTO_RESOLVED struct resolved stores = {0};
    /* A command must not be the one to make the directory, and fill it with stores of its own. */
    if (plan_may_write(plan, path) ||
        (plan->caches.store && path_is_within(plan->caches.store, path)))
        (void)make_own_directories(path); /* If sbxrun cannot, it will keep no store there. */
    if (resolve_any_path(path, &stores) < 0) {
        plan_defer_error(plan, path);
        return 0;
    }
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->kind == MOUNT_BIND && path_is_within(mount->source, stores.path))
            return fail(error, "the command must not reach the cache stores (do not grant %s)",
                        mount->source);
    }
    mounts_restrict(plan, ORIGIN_GUARD, &stores, true);
    return 0;
}

int plan_hidden_stores(struct plan *plan, struct error *error)
{
    if (plan->choice.backend == BACKEND_NONE)
        return 0;
    AUTO_FREE char *path = cache_stores_path(&plan->host);
    AUTO_FREE char *usual = location_path(&plan->host, USUAL_STORES, NULL);
    if (path && hide_stores(plan, path, error) < 0)
        return -1;
    return path && usual && strcmp(path, usual) != 0 ? hide_stores(plan, usual, error) : 0;
}
