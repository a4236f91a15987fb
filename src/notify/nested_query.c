/* Tells an sbxrun inside the sandbox whether a path is protected already.
 *
 * The inner one has no listener, and so no write broker. To protect git's hooks by itself it would
 * have to make the top of the checkout read-only. The question is an operation of seccomp() that
 * the kernel does not have. It changes nothing, and the answer says only what a write would.
 *
 * Tests: tests/nested.bats */
#include "notify/call.h"

#include "util/path.h"

#include <limits.h>

int64_t handle_nested_query(const struct call *call)
{
    char path[PATH_MAX];
    int status = call_read_string(call, call->arguments[2], path, sizeof path);
    if (status < 0)
        return status;
    const struct plan *plan = call->notifier->plan;
    const struct protected_path *item = protected_paths_find(&plan->protected_paths, path);
    /* A path that is granted by name can lie inside a protected directory. */
    for (size_t i = 0; item && i < plan->mount_count; i++)
        if (plan->mounts[i].writable && path_is_within(plan->mounts[i].dest, item->dest))
            item = NULL;
    if (!item)
        return OUTER_UNPROTECTED;
    return item->is_git_config && plan->policy.git_config_edits ? OUTER_ALLOWS_CONFIG_EDITS
                                                                : OUTER_PROTECTED;
}
