/* Mounts a path of the host's in a sandbox whose commands are running, and takes it away again.
 *
 * Nothing inside may hold a descriptor of the host's files, or the right to mount. So a child of
 * the supervisor does it from outside the PID namespace: it copies the tree while it still sees the
 * host, and then enters the sandbox. A command may put a symlink where the mount point is to be
 * (CVE-2021-30465), so no step follows one.
 *
 * A lazy unmount would leave the tree to whoever has a directory of it open. So a path that is in
 * use is not revoked.
 *
 * References: setns(2), open_tree(2), umount(2).
 * Tests: tests/grant-paths.bats */
#include "sandbox/granted_paths.h"

#include "confine/idmap.h"
#include "confine/landlock.h"
#include "confine/mounts.h"
#include "ns.h"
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

struct change {
    const struct granted_paths *paths;
    const struct plan *plan;
    struct mount entry;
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

/* The sandbox's root is read-only, but a copy of its mount need not be. What plan_path_grant() lets
 * through lies in no directory of the host's. */
static int open_parent_for_writing(const char *path)
{
    struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int directory = open_no_symlinks(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
    struct stat top, here;
    if (directory < 0 || stat("/", &top) < 0 || fstat(directory, &here) < 0)
        return -1;
    errno = EXDEV;
    AUTO_CLOSE int copy = here.st_dev == top.st_dev ? mount_copy_tree(directory, "") : -1;
    if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &writable, sizeof writable) < 0)
        return -1;
    return take_fd(&copy);
}

static int open_mount_point(const char *path, mode_t mode)
{
    int place = open_no_symlinks(AT_FDCWD, path, O_PATH, 0);
    if (place >= 0 || errno != ENOENT)
        return place;
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int existing = open_mount_point(above, S_IFDIR);
    AUTO_CLOSE int parent = existing < 0 ? -1 : open_parent_for_writing(path);
    if (parent < 0 || (S_ISDIR(mode) ? mkdirat(parent, path_name(path), 0755)
                                     : mknodat(parent, path_name(path), S_IFREG, 0)) < 0)
        return -1;
    return open_no_symlinks(AT_FDCWD, path, O_PATH, 0);
}

static int attach(const struct change *change, struct error *error)
{
    const struct mount *entry = &change->entry;
    AUTO_CLOSE int tree = copy_tree_and_enter(change, error);
    if (tree < 0 ||
        (change->paths->ruleset >= 0 &&
         landlock_allow_mount(change->plan, change->paths->ruleset, entry, tree, error) < 0))
        return -1;
    AUTO_CLOSE int place = open_mount_point(entry->dest, entry->mode);
    return place < 0 || mount_attach(tree, place, "") < 0 ? fail_errno(error, "cannot mount it")
                                                          : 0;
}

static int detach(const struct change *change, struct error *error)
{
    const char *path = change->entry.dest, *name = path_name(path);
    AUTO_FREE char *above = path_parent(path);
    if (enter_user_namespace(change, error) < 0 || enter_mounts(change, error) < 0)
        return -1;
    AUTO_CLOSE int directory = open_no_symlinks(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
    if (directory < 0 || fchdir(directory) < 0 || umount2(name, UMOUNT_NOFOLLOW) < 0) {
        fail_errno(error, "it is still shared");
        return fail_hint(error, error->code == EBUSY ? "end the commands that use it"
                                                     : "a command has moved it: stop the sandbox");
    }
    /* An empty mount point that stays does no harm. */
    AUTO_CLOSE int parent = open_parent_for_writing(path);
    if (parent >= 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0)
        (void)unlinkat(parent, name, 0);
    return 0;
}

static int in_child(int (*action)(const struct change *, struct error *),
                    const struct change *change, struct error *error)
{
    int ends[2];
    if (message_pair(ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    pid_t child = _Fork();
    if (child == 0) {
        umask(022);
        bool has_failed = action(change, error) < 0;
        _exit(message_send(ends[1], has_failed, error, has_failed ? sizeof *error : 0, NULL, 0) <
              0);
    }
    close_fd(&ends[1]);
    if (child < 0)
        return fail_errno(error, "cannot start a process");
    AUTO_MESSAGE struct message reply;
    int status = message_receive(ours, &reply, 0);
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (status <= 0)
        return fail(error, "the process that changes the mounts has died");
    return message_body(&reply, error, sizeof *error) ? -1 : 0;
}

static const char *find_overlap(const struct strlist *list, const char *path)
{
    STRLIST_EACH (other, list)
        if (path_is_within(path, other) || path_is_within(other, path))
            return other;
    return NULL;
}

int granted_paths_add(struct granted_paths *paths, const struct plan *plan, const char *path,
                      bool writable, struct error *error)
{
    struct strlist *list = writable ? &paths->rw : &paths->ro;
    struct change change = {paths, plan, {0}};
    const char *other = find_overlap(&paths->ro, path) ?: find_overlap(&paths->rw, path);
    if (strlist_has(list, path))
        return 0;
    if (other)
        return fail(error, "it overlaps the grant of %.300s (revoke that first)", other);
    if (plan_path_grant(plan, path, writable, &change.entry, error) < 0 ||
        in_child(attach, &change, error) < 0)
        return -1;
    strlist_add(list, path);
    return 0;
}

int granted_paths_remove(struct granted_paths *paths, const struct plan *plan, const char *path,
                         bool writable, struct error *error)
{
    struct strlist *list = writable ? &paths->rw : &paths->ro;
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], path) != 0)
            continue;
        if (in_child(detach, &(struct change){paths, plan, {.dest = list->items[i]}}, error) < 0)
            return -1;
        strlist_remove_at(list, i);
        return 0;
    }
    return fail(error, "only a path that --grant has added can be revoked (--list shows those)");
}

void granted_paths_close(struct granted_paths *paths)
{
    close_fd(&paths->mounts);
    close_fd(&paths->ruleset);
    strlist_free(&paths->ro);
    strlist_free(&paths->rw);
}
