#include "explain/learn.h"

#include "plan/plan_private.h"
#include "policy/presets.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <string.h>

/* This many grants in one directory give way to the directory. */
#define MAX_SIBLINGS 8
/* While a list is longer than this, ever more distant relatives count as siblings. */
#define READABLE_LENGTH 24
#define MAX_DISTANCE 32

struct learner {
    const struct plan *plan;     /* of the run */
    struct strlist ro, rw, look; /* host paths that need a grant */
    struct strlist moved;        /* where the binds that were used are, inside */
    bool writes_workdir;
};

/* With '/' before every other byte, what is in a directory follows it directly. */
static int compare_paths(const void *left, const void *right)
{
    const unsigned char *a = *(const unsigned char *const *)left;
    const unsigned char *b = *(const unsigned char *const *)right;
    for (; *a && *a == *b; a++)
        b++;
    return (*a == '/' ? 1 : *a * 2) - (*b == '/' ? 1 : *b * 2);
}

static bool covers_any(const char *path, const struct strlist *grants)
{
    STRLIST_EACH (grant, grants)
        if (path_is_within(grant, path))
            return true;
    return false;
}

static void replace(struct strlist *list, struct strlist *with)
{
    strlist_free(list);
    *list = *with;
    *with = (struct strlist){0};
}

static bool is_granted_whole(const struct plan *plan, const char *path, bool writable)
{
    const struct mount *mount = plan_mount_at(plan, path);
    return mount && mount->kind == MOUNT_BIND && strcmp(mount->source, mount->dest) == 0 &&
           (mount->writable || !writable) && !is_too_broad(plan, path);
}

static char *ancestor(const char *path, int distance)
{
    AUTO_FREE char *parent = path_parent(path);
    return distance > 1 ? ancestor(parent, distance - 1) : TAKE(parent);
}

/* Drops what another entry covers, and joins siblings. Returns whether any were joined. */
static bool merge_once(const struct plan *plan, struct strlist *paths, bool writable, int distance)
{
    struct strlist kept = {0};
    bool joined = false;
    if (paths->count)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
    STRLIST_EACH (path, paths) {
        if (kept.count && path_is_within(path, kept.items[kept.count - 1]))
            continue;
        strlist_add(&kept, path);
        AUTO_FREE char *parent = ancestor(path, distance);
        if (kept.count >= MAX_SIBLINGS &&
            path_is_within(kept.items[kept.count - MAX_SIBLINGS], parent) &&
            is_granted_whole(plan, parent, writable)) {
            strlist_add(&kept, parent);
            joined = true;
        }
    }
    replace(paths, &kept);
    return joined;
}

static void merge(const struct plan *plan, struct strlist *paths, bool writable)
{
    for (int distance = 1; distance <= MAX_DISTANCE; distance++) {
        while (merge_once(plan, paths, writable, distance))
            ;
        if (paths->count <= READABLE_LENGTH)
            return;
    }
}

/* A grant follows symlinks, which in the run may have led to nothing. */
static bool leads_within_grants(const struct plan *plan, const char *path, bool writes)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const struct mount *mount = real ? plan_mount_at(plan, real) : NULL;
    return mount && mount->kind == MOUNT_BIND && strcmp(mount->source, mount->dest) == 0 &&
           (mount->writable || !writes);
}

/* `bare` is the learnt policy so far, with no grants. */
static void take_path(struct learner *learner, const struct plan *bare, struct strlist *list,
                      const char *path)
{
    const struct mount *mount = plan_mount_at(learner->plan, path);
    const struct mount *anyway = plan_mount_at(bare, path);
    struct stat status;
    bool writes = list == &learner->rw;
    if (!mount || mount->kind != MOUNT_BIND || (writes && !mount->writable))
        return;
    if (anyway && anyway->origin == ORIGIN_WORKDIR && writes && anyway->writable)
        learner->writes_workdir = true;
    if (strcmp(mount->source, mount->dest) != 0) {
        strlist_add_once(&learner->moved, mount->dest);
        return;
    }
    /* A file granted by name may be one that a root caller could not otherwise read. */
    bool is_named = mount->origin == ORIGIN_POLICY && !S_ISDIR(mount->mode);
    if (anyway && anyway->kind == MOUNT_BIND && (anyway->writable || !writes) && !is_named)
        return;
    /* What is gone again was made by the run, in a directory that is listed too. */
    if (stat(path, &status) == 0 && !S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode) &&
        !path_is_within_any(path, &learner->plan->policy.device) &&
        leads_within_grants(learner->plan, path, writes))
        strlist_add(list, path);
}

static void take_use(struct learner *learner, const struct plan *bare, struct policy *learnt,
                     const char *use)
{
    const char *value = strchr(use, '=') + 1;
    if (starts_with(use, "ro="))
        take_path(learner, bare, &learner->ro, value);
    else if (starts_with(use, "rw="))
        take_path(learner, bare, &learner->rw, value);
    else if (starts_with(use, "look="))
        take_path(learner, bare, &learner->look, value);
    else if (starts_with(use, "allow_host="))
        strlist_add_once(&learnt->allow_host, value);
    else if (starts_with(use, "host_port="))
        strlist_add_once(&learnt->host_port, value);
    else if (starts_with(use, "allow_syscall="))
        strlist_add_once(&learnt->allow_syscall, value);
    else if (starts_with(use, "net="))
        learnt->net = learner->plan->policy.net;
}

/* Programs look at each directory on the way to a file, which needs no grant of its own. */
static void settle_looks(struct learner *learner)
{
    const struct plan *plan = learner->plan;
    if (learner->look.count)
        qsort(learner->look.items, learner->look.count, sizeof(char *), compare_paths);
    for (size_t i = learner->look.count; i-- > 0;) {
        const char *path = learner->look.items[i];
        if (!is_too_broad(plan, path) && !path_is_within_any(path, &learner->ro) &&
            !covers_any(path, &learner->ro) && !covers_any(path, &learner->rw) &&
            !(plan->workdir && path_is_within(plan->workdir, path)))
            strlist_add(&learner->ro, path);
    }
}

/* A pattern stays a pattern, so that it goes on protecting new files. */
static const char *as_given(const struct plan *plan, const struct mount *mount)
{
    for (size_t i = 0; mount->pattern_base && i < plan->rules.count; i++)
        if (plan->rules.items[i].glob.base == mount->pattern_base)
            return plan->rules.items[i].text;
    return mount->source;
}

/* A read-only grant beneath a writable one is a restriction, and sockets are not seen to be used.
 */
static void keep_given(const struct learner *learner, struct policy *learnt)
{
    const struct plan *plan = learner->plan;
    for (const struct mount *at = plan->mounts; at < plan->mounts + plan->mount_count; at++) {
        if (at->origin != ORIGIN_POLICY || at->kind != MOUNT_BIND || at->is_cache ||
            at->is_mirrored)
            continue;
        bool is_beneath_writable =
            path_is_within_any(at->source, &learner->rw) ||
            (learner->writes_workdir && plan->workdir && path_is_within(at->source, plan->workdir));
        bool is_in_place = strcmp(at->source, at->dest) == 0;
        if (is_in_place && S_ISSOCK(at->mode))
            strlist_add_once(at->writable ? &learnt->rw : &learnt->ro, at->source);
        else if (is_in_place && !at->writable && is_beneath_writable)
            strlist_add_once(&learnt->ro, as_given(plan, at));
    }
}

static void keep_used_binds(const struct learner *learner, const struct strlist *given,
                            struct strlist *kept)
{
    for (size_t i = 0; i + 1 < given->count; i += 2) {
        const char *dest = given->items[i + 1];
        const struct mount *mount = plan_mount_at(learner->plan, dest);
        bool is_plain = mount && strcmp(mount->dest, dest) == 0 && S_ISDIR(mount->mode);
        if (is_plain && !covers_any(dest, &learner->moved) &&
            !path_is_within_any(dest, &learner->moved))
            continue;
        strlist_add(kept, given->items[i]);
        strlist_add(kept, dest);
    }
}

static void write_grants(struct learner *learner, const struct plan *bare, struct policy *learnt)
{
    const struct plan *plan = learner->plan;
    merge(plan, &learner->rw, true);
    merge(plan, &learner->ro, false);
    settle_looks(learner);
    merge(plan, &learner->ro, false);
    STRLIST_EACH (path, &learner->ro)
        if (!path_is_within_any(path, &learner->rw))
            strlist_add(&learnt->ro, path);
    strlist_add_all(&learnt->rw, &learner->rw);
    keep_given(learner, learnt);
    keep_used_binds(learner, &plan->policy.bind, &learnt->bind);
    keep_used_binds(learner, &plan->policy.ro_bind, &learnt->ro_bind);
    if (bare->workdir && !learner->writes_workdir && learnt->write_workdir && !learnt->dry_run &&
        !learnt->cow)
        strlist_add_once(&learnt->ro, bare->workdir);
}

int policy_learn(struct policy *learnt, const struct policy *given, const struct strlist *uses,
                 struct error *error)
{
    policy_copy(learnt, given);
    if (uses->count > LEARN_MAX_USES)
        return fail(error, "the run used more than %d directories and hosts", LEARN_MAX_USES);
    struct strlist *grants[] = {&learnt->ro,      &learnt->rw,         &learnt->bind,
                                &learnt->ro_bind, &learnt->allow_host, &learnt->host_port};
    for (size_t i = 0; i < COUNT_OF(grants); i++)
        strlist_free(grants[i]);
    if (given->show_all_files) /* The learnt policy names the files that it needs. */
        preset_set_private_keys(learnt, PRESET_BASIC);
    learnt->net = NET_NONE;
    learnt->learns = learnt->explain = false;

    struct plan *plan = plan_create(given, error);
    struct plan *bare = plan ? plan_create(learnt, error) : NULL;
    struct learner learner = {.plan = plan};
    if (bare) {
        STRLIST_EACH (use, uses)
            take_use(&learner, bare, learnt, use);
        write_grants(&learner, bare, learnt);
    }
    struct strlist *lists[] = {&learner.ro, &learner.rw, &learner.look, &learner.moved};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strlist_free(lists[i]);
    int status = bare ? 0 : -1;
    plan_release(plan);
    plan_release(bare);
    return status;
}
