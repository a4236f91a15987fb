/* A grant at the start comes with all that it needs: secrets in it are hidden, git's hooks are
 * protected, and the mount watcher and the keepers know of both. None of that can be added later.
 * So the policy is planned again with the path in it, and the path is taken only if that plan has
 * one plain mount there and nothing else.
 *
 * Tests: tests/grant-paths.bats */
#include "plan/path_grant.h"

#include "plan/plan_private.h"
#include "util/memory.h"
#include "util/path.h"

#include <string.h>

static int check_path(const struct plan *plan, const char *path, struct error *error)
{
    AUTO_RESOLVED struct resolved found = {0};
    if (!plan_has_namespaces(plan))
        return fail(error, "the %s backend cannot change a sandbox's paths (give it to --start)",
                    backend_name(plan->choice.backend));
    if (plan->policy.deny_exec.count)
        return fail(error, "--deny-exec would not hold there (give it to --start)");
    if (resolve_any_path(path, &found) < 0)
        return fail_errno(error, "cannot find it");
    if (strcmp(found.path, path) != 0)
        return fail(error, "it leads to %.300s (if you mean that path, name it directly)",
                    found.path);
    if (!S_ISDIR(found.status.st_mode) && !S_ISREG(found.status.st_mode))
        return fail(error, "only a file or a directory can be added (give it to --start)");
    return 0;
}

/* Something of the plan's in `path`, or of the host's around it. `own` is not counted. */
static const char *find_overlap(const struct plan *plan, const char *path, const struct mount *own)
{
    for (const struct mount *at = plan->mounts; at < plan->mounts + plan->mount_count; at++) {
        bool is_shared = at->kind == MOUNT_BIND;
        if (at != own &&
            (path_is_within(at->dest, path) ||
             (at->kind != MOUNT_SCRATCH && path_is_within(path, at->dest)) ||
             (is_shared && (path_is_within(at->source, path) || path_is_within(path, at->source)))))
            return at->dest;
    }
    for (size_t i = 0; i < plan->cover_count; i++)
        if (path_is_within(plan->covers[i].dest, path))
            return plan->covers[i].dest;
    for (size_t i = 0; i < plan->protected_paths.count; i++)
        if (path_is_within(plan->protected_paths.items[i].dest, path))
            return plan->protected_paths.items[i].dest;
    return NULL;
}

static int check_alone(const struct plan *plan, const char *path, const struct mount *own,
                       struct error *error)
{
    const char *other = find_overlap(plan, path, own);
    if (!other)
        return 0;
    return fail(error,
                "it overlaps %.300s, which is shared, hidden or protected (grant another part, or "
                "give it to --start)",
                other);
}

/* A command can fill the workdir so that a search reaches its limit before it comes to the path. */
static int check_searches(const struct plan *plan, const struct plan *wider, const char *path,
                          struct error *error)
{
    if (wider->is_search_incomplete)
        return fail(error, "the sandbox's paths hold too much to tell whether it needs hiding or "
                           "protecting (give it to --start)");
    STRLIST_EACH (warning, &wider->warnings)
        if (strstr(warning, path) && !strlist_has(&plan->warnings, warning))
            return fail(error, "%.400s (to accept that, give it to --start)", warning);
    return 0;
}

int plan_path_grant(const struct plan *plan, const char *path, bool writable, struct mount *entry,
                    struct error *error)
{
    if (check_path(plan, path, error) < 0 || check_alone(plan, path, NULL, error) < 0)
        return -1;
    AUTO_POLICY struct policy policy = {0};
    policy_copy(&policy, &plan->policy);
    strlist_add(writable ? &policy.rw : &policy.ro, path);
    struct plan *wider = plan_create_fallback(&(struct plan){.host = plan->host, .policy = policy},
                                              plan->choice, error);
    if (!wider)
        return -1;
    const struct mount *own = plan_mount_at(wider, path);
    if (own && (own->kind != MOUNT_BIND || strcmp(own->dest, path) != 0 ||
                own->writable != writable || own->is_cache || own->origin != ORIGIN_POLICY))
        own = NULL;
    int status = check_alone(wider, path, own, error) ?: check_searches(plan, wider, path, error);
    if (status == 0 && !own)
        status = fail(error, "it cannot be shared (give it to --start, which says why)");
    else if (status == 0)
        *entry = (struct mount){.kind = MOUNT_BIND,
                                .source = (char *)path,
                                .dest = (char *)path,
                                .writable = writable,
                                .as_caller = own->as_caller,
                                .mode = own->mode,
                                .device = own->device,
                                .inode = own->inode,
                                .owner = own->owner,
                                .group = own->group};
    plan_release(wider);
    return status;
}
