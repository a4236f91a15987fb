/* Mounts a path of the host's in a sandbox whose commands are running, and takes it away again.
 *
 * Nothing inside may hold a descriptor of the host's files, or the right to mount. So a child of
 * the supervisor does it from outside the PID namespace: it copies the tree while it still sees the
 * host, and then enters the sandbox. A command may put a symlink where the mount point is to be
 * (CVE-2021-30465), so no step follows one.
 *
 * A lazy unmount would leave the tree to whoever has a directory of it open. So a path that is in
 * use is not revoked. A command can rename the directories above a mount, and so bring another
 * mount to its path. So a revocation finds the mount by a descriptor of its parent, and checks its
 * ID.
 *
 * References: setns(2), open_tree(2), umount(2).
 * Tests: tests/grant-paths.bats */
#include "sandbox/granted_paths.h"

#include "confine/idmap.h"
#include "confine/landlock.h"
#include "confine/mounts.h"
#include "ns.h"
#include "overlay/file_tree.h"
#include "plan/path_grant.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_GRANTED_PATHS 256

struct change {
    const struct granted_paths *paths;
    const struct plan *plan;
    struct mount entry;
    struct granted_path granted;
};

static int enter_user_namespace(const struct change *change, struct error *error)
{
    AUTO_CLOSE int user = ioctl(change->paths->mounts, NS_GET_USERNS);
    return user < 0 || setns(user, CLONE_NEWUSER) < 0
               ? fail_errno(error, "cannot enter the sandbox")
               : 0;
}

static int enter_mounts(const struct change *change, struct error *error)
{
    const struct plan *plan = change->plan;
    if (setns(change->paths->mounts, CLONE_NEWNS) < 0)
        return fail_errno(error, "cannot enter the sandbox");
    return plan->choice.maps_root ? ns_become(plan->uid, plan->gid, error) : 0;
}

/* Only the host's root can map IDs. Anyone else needs a mount namespace of their own to copy from.
 */
static int copy_tree_and_enter(const struct change *change, struct error *error)
{
    bool maps = change->plan->choice.maps_root && change->entry.as_caller;
    AUTO_CLOSE int mapping = maps ? idmap_open_mapping(&change->entry, error) : -1;
    AUTO_CLOSE int tree = mapping < 0 ? -1 : mount_open_tree(&change->entry, mapping, error);
    if ((maps && tree < 0) || enter_user_namespace(change, error) < 0)
        return -1;
    if (!maps &&
        (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0))
        return fail_errno(error, "cannot copy the host's mounts");
    if (!maps && (tree = mount_open_tree(&change->entry, -1, error)) < 0)
        return -1;
    return enter_mounts(change, error) < 0 ? -1 : take_fd(&tree);
}

/* The sandbox's root is read-only, but a copy of its mount need not be. No directory of the host's
 * is opened. */
static int open_for_writing(int directory)
{
    struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
    struct stat top, here;
    if (stat("/", &top) < 0 || fstat(directory, &here) < 0)
        return -1;
    errno = EXDEV;
    AUTO_CLOSE int copy = here.st_dev == top.st_dev ? mount_copy_tree(directory, "") : -1;
    if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &writable, sizeof writable) < 0)
        return -1;
    return take_fd(&copy);
}

static int open_or_make(int parent, const char *name, mode_t mode, bool *has_made)
{
    int place = open_no_symlinks(parent, name, O_PATH, 0);
    if (place >= 0 || errno != ENOENT)
        return place;
    AUTO_CLOSE int writable = open_for_writing(parent);
    if (writable < 0 ||
        (S_ISDIR(mode) ? mkdirat(writable, name, 0755) : mknodat(writable, name, S_IFREG, 0)) < 0)
        return -1;
    *has_made = true;
    return open_no_symlinks(parent, name, O_PATH, 0);
}

static int open_parent(const char *path)
{
    AUTO_FREE char *above = path_parent(path);
    int directory = open_no_symlinks(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
    if (directory >= 0 || errno != ENOENT)
        return directory;
    AUTO_CLOSE int outer = open_parent(above);
    return outer < 0 ? -1 : open_or_make(outer, path_name(above), S_IFDIR, &(bool){false});
}

/* Returns 0, which no mount of a sandbox has, after a failure. */
static uint64_t mount_id(int directory, const char *name)
{
    struct statx status;
    return statx(directory, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_MNT_ID, &status) < 0
               ? 0
               : status.stx_mnt_id;
}

static int attach(struct change *change, struct error *error)
{
    const struct mount *entry = &change->entry;
    struct granted_path *granted = &change->granted;
    AUTO_CLOSE int tree = copy_tree_and_enter(change, error);
    if (tree < 0 ||
        (change->paths->ruleset >= 0 &&
         landlock_allow_mount(change->plan, change->paths->ruleset, entry, tree, error) < 0))
        return -1;
    granted->parent = open_parent(entry->dest);
    AUTO_CLOSE int place = granted->parent < 0
                               ? -1
                               : open_or_make(granted->parent, path_name(entry->dest), entry->mode,
                                              &granted->made_mount_point);
    if (place < 0 || !(granted->mount_id = mount_id(tree, "")))
        return fail_errno(error, "cannot mount it");
    if (!tree_on_same_mount(place, granted->parent))
        return fail(error, "a command has moved another mount there (stop the sandbox)");
    return mount_attach(tree, place, "") < 0 ? fail_errno(error, "cannot mount it") : 0;
}

static int detach(struct change *change, struct error *error)
{
    const struct granted_path *granted = &change->granted;
    const char *name = path_name(granted->path);
    if (enter_user_namespace(change, error) < 0 || enter_mounts(change, error) < 0)
        return -1;
    if (mount_id(granted->parent, name) != granted->mount_id)
        return fail(error, "it is still shared, beneath another mount (stop the sandbox)");
    if (fchdir(granted->parent) < 0 || umount2(name, UMOUNT_NOFOLLOW) < 0) {
        fail_errno(error, "it is still shared");
        return fail_hint(error, error->code == EBUSY ? "end the commands that use it"
                                                     : "stop the sandbox");
    }
    /* An empty mount point that stays does no harm. */
    AUTO_CLOSE int parent = granted->made_mount_point ? open_for_writing(granted->parent) : -1;
    if (parent >= 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0)
        (void)unlinkat(parent, name, 0);
    return 0;
}

/* On success, `change->granted` is as the child has left it, with a new descriptor. */
static int in_child(int (*action)(struct change *, struct error *), struct change *change,
                    struct error *error)
{
    struct granted_path *granted = &change->granted;
    int ends[2];
    if (message_pair(ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    pid_t child = _Fork();
    if (child == 0) {
        umask(022);
        _exit((action(change, error) < 0
                   ? message_send(ends[1], false, error, sizeof *error, NULL, 0)
                   : message_send(ends[1], true, granted, sizeof *granted, &granted->parent, 1)) <
              0);
    }
    close_fd(&ends[1]);
    if (child < 0)
        return fail_errno(error, "cannot start a process");
    AUTO_MESSAGE struct message reply;
    int status = message_receive(ours, &reply, 0);
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (status <= 0 || !(reply.type ? message_body(&reply, granted, sizeof *granted)
                                    : message_body(&reply, error, sizeof *error)))
        return fail(error,
                    "the process that changes the mounts has not answered (stop the sandbox)");
    granted->parent = take_fd(&reply.fds[0]);
    return reply.type ? 0 : -1;
}

static int check_unchanged(const struct granted_path *granted, struct error *error)
{
    struct stat status;
    if (lstat(granted->path, &status) < 0 || status.st_dev != granted->device ||
        status.st_ino != granted->inode)
        return fail(error, "it was replaced after it was granted (revoke it first)");
    return 0;
}

int granted_paths_add(struct granted_paths *paths, const struct plan *plan, const char *path,
                      bool writable, struct error *error)
{
    for (const struct granted_path *at = paths->items; at < paths->items + paths->count; at++) {
        if (at->writable == writable && strcmp(at->path, path) == 0)
            return check_unchanged(at, error);
        if (path_is_within(path, at->path) || path_is_within(at->path, path))
            return fail(error, "it overlaps the grant of %.300s (revoke that first)", at->path);
    }
    if (paths->count == MAX_GRANTED_PATHS)
        return fail(error, "%d paths are granted already (revoke some)", MAX_GRANTED_PATHS);
    struct change change = {.paths = paths, .plan = plan};
    if (plan_path_grant(plan, path, writable, &change.entry, error) < 0 ||
        in_child(attach, &change, error) < 0)
        return -1;
    change.granted.path = copy_string(path);
    change.granted.writable = writable;
    change.granted.device = change.entry.device;
    change.granted.inode = change.entry.inode;
    paths->items = reallocate(paths->items, paths->count + 1, sizeof *paths->items);
    paths->items[paths->count++] = change.granted;
    return 0;
}

static void forget(struct granted_paths *paths, struct granted_path *granted)
{
    free(granted->path);
    close_fd(&granted->parent);
    memmove(granted, granted + 1,
            (size_t)(paths->items + --paths->count - granted) * sizeof *granted);
}

int granted_paths_remove(struct granted_paths *paths, const struct plan *plan, const char *path,
                         bool writable, struct error *error)
{
    for (struct granted_path *at = paths->items; at < paths->items + paths->count; at++) {
        if (at->writable != writable || strcmp(at->path, path) != 0)
            continue;
        struct change change = {.paths = paths, .plan = plan, .granted = *at};
        if (in_child(detach, &change, error) < 0)
            return -1;
        close_fd(&change.granted.parent);
        forget(paths, at);
        return 0;
    }
    return fail(error, "only a path that --grant has added can be revoked (--list shows those)");
}

void granted_paths_list(const struct granted_paths *paths, bool writable, struct strlist *list)
{
    for (size_t i = 0; i < paths->count; i++)
        if (paths->items[i].writable == writable)
            strlist_add(list, paths->items[i].path);
}

void granted_paths_close(struct granted_paths *paths)
{
    close_fd(&paths->mounts);
    close_fd(&paths->ruleset);
    while (paths->count)
        forget(paths, paths->items);
    free(TAKE(paths->items));
}
