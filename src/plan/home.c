/* The command's home directory. Unless the policy grants the real one, it is private and
 * writable, and at the same path as the caller's where that is possible. */
#include "plan/plan_private.h"

#include "util/memory.h"
#include "util/path.h"

static void set_home(struct plan *plan, const char *home)
{
    if (!strlist_get(&plan->environment, "HOME"))
        strlist_set(&plan->environment, "HOME", home);
}

void plan_home(struct plan *plan)
{
    if (plan->host.home && !plan->policy.rootfs)
        plan_home_links(plan);
    if (!plan_has_namespaces(plan))
        return; /* The sandbox makes one in its temporary directory. */
    if (!plan->host.home || plan->policy.rootfs) {
        const struct mount *temp = plan_mount_at(plan, "/tmp");
        const char *home = temp->kind == MOUNT_SCRATCH ? "/tmp/home" : "/dev/shm/home";
        mounts_add(plan, MOUNT_SCRATCH, ORIGIN_SYSTEM, NULL, home);
        set_home(plan, home);
        return;
    }
    set_home(plan, plan->host.home);
    const struct mount *outer = plan_mount_at(plan, plan->host.home);
    bool is_visible = outer && outer->kind == MOUNT_BIND;
    if (is_visible && outer->writable)
        return;
    AUTO_FREE char *cache = path_join(plan->host.home, ".cache");
    struct stat status;
    if (is_visible && outer->origin != ORIGIN_SYSTEM) {
        if (lstat(cache, &status) == 0 && S_ISDIR(status.st_mode))
            mounts_add(plan, MOUNT_SCRATCH, ORIGIN_SYSTEM, NULL, cache);
        return;
    }
    /* It must outrank a system entry for the same path, as /root has. */
    mounts_add(plan, MOUNT_SCRATCH, is_visible ? ORIGIN_TOOLCHAIN : ORIGIN_SYSTEM, NULL,
               plan->host.home);
    if (plan->policy.show_all_files || is_visible)
        grant_entries(plan, plan->host.home, plan->host.home, false, ".cache");
}
