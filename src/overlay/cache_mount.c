/* Mounts caches: the project's store over the host's directory, with overlayfs.
 *
 * overlayfs never writes to a lower directory, so the host's cache cannot be poisoned. Init makes
 * the mount, for the reason given in overlay_mount.c. An overlay's base may be the whole home
 * directory, so it is attached outside the new root, and only the caches in it are mounted inside.
 * Credentials in a cache are covered by whiteouts, which also hold for one that the host makes
 * later. So is each entry of ~/.cache that the plan does not show, if it is there at the start.
 * An earlier command may have left a symlink where a cache or a hidden file belongs, to
 * redirect that mount or to make it fail. So each such path is walked through no symlink, and
 * fixed in the overlay, before anything is mounted on it.
 *
 * References: the kernel's Documentation/filesystems/overlayfs.rst ("Multiple lower layers",
 * "Volatile mount").
 * Tests: tests/caches.bats, tests/caches-store.bats. */
#include "overlay/cache_mount.h"

#include "confine/idmap.h"
#include "confine/mounts.h"
#include "overlay/cache_index.h"
#include "overlay/file_tree.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* With `index` or `xino`, the directories could not be changed between mounts. Without `volatile`,
 * unmounting would sync the whole file system that the store is on. */
#define READ_OPTIONS "userxattr,index=off,xino=off"
#define WRITE_OPTIONS READ_OPTIONS ",volatile"

/* `mapping` is for root's own files. Leaves *tree at -1 if the directory is absent. */
static int open_mapped(const char *path, bool writable, int mapping, int *tree, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot examine %s", path);
    struct mount mount = {.source = (char *)path,
                          .writable = writable,
                          .mode = S_IFDIR,
                          .owner = status.st_uid,
                          .group = status.st_gid};
    bool is_foreign = status.st_uid != 0 || status.st_gid != getegid();
    AUTO_CLOSE int other = is_foreign ? idmap_open_mapping(&mount, error) : -1;
    if (is_foreign && other < 0)
        return -1;
    return *tree = mount_open_tree(&mount, is_foreign ? other : mapping, error);
}

static int open_mapped_trees(struct caches *caches, struct error *error)
{
    caches->tree_count = caches->count + 1;
    caches->trees = reallocate(NULL, caches->tree_count, sizeof *caches->trees);
    memset(caches->trees, -1, caches->tree_count * sizeof *caches->trees);
    AUTO_CLOSE int mapping = idmap_open_mapping(&(struct mount){.group = getegid()}, error);
    if (mapping < 0)
        return -1;
    for (size_t i = 0; i < caches->count; i++)
        if (open_mapped(caches->stacks[i].base, false, mapping, &caches->trees[i], error) < 0)
            return -1;
    return open_mapped(caches->store_path, true, mapping, &caches->trees[caches->count], error);
}

static int open_stacks(struct caches *caches, const struct plan *plan, struct error *error)
{
    if ((caches->store = cache_store_open(&plan->caches, error)) < 0)
        return -1;
    if (!(caches->store_path = read_link(AT_FDCWD, fd_link(caches->store).path)))
        return fail_errno(error, "cannot find %s", plan->caches.store);
    caches->stacks = reallocate(NULL, plan->caches.bases.count, sizeof *caches->stacks);
    STRLIST_EACH (base, &plan->caches.bases)
        if (cache_stack_open(&caches->stacks[caches->count++], caches->store_path, base, error) < 0)
            return -1;
    for (size_t i = 0; i < caches->count; i++)
        STRLIST_EACH (path, &plan->caches.indexes)
            cache_index_renew(&caches->stacks[i], path);
    return plan->choice.maps_root ? open_mapped_trees(caches, error) : 0;
}

struct caches *caches_open(const struct plan *plan, struct error *error)
{
    struct caches *caches = allocate(sizeof *caches);
    /* Changes that are still to be reviewed must not reach later runs by way of a cache. */
    caches->keeps_writes = !plan->layer;
    if (open_stacks(caches, plan, error) >= 0)
        return caches;
    caches_close(caches);
    return NULL;
}

void caches_sweep(struct caches *caches)
{
    for (size_t i = 0; caches && i < caches->count; i++)
        cache_stack_sweep(&caches->stacks[i]);
}

void caches_close(struct caches *caches)
{
    if (!caches)
        return;
    for (size_t i = 0; i < caches->tree_count; i++)
        close_fd(&caches->trees[i]);
    for (size_t i = 0; i < caches->count; i++)
        cache_stack_close(&caches->stacks[i], caches->keeps_writes);
    close_fd(&caches->store);
    free(caches->trees);
    free(caches->stacks);
    free(caches->store_path);
    free(caches);
}

/* The directories of one overlay, which stay open until it is mounted. */
struct overlay {
    int stage;
    size_t number;
    struct buffer options;
    int fds[CACHE_MAX_GENERATIONS + 4];
    size_t fd_count;
};

static void overlay_reset(struct overlay *overlay)
{
    while (overlay->fd_count)
        close_fd(&overlay->fds[--overlay->fd_count]);
    buffer_free(&overlay->options);
}

/* Takes the descriptor. By descriptor, no path is looked up twice and none needs escaping. */
static int add_directory(struct overlay *overlay, const char *key, int fd)
{
    if (fd < 0)
        return -1;
    overlay->fds[overlay->fd_count++] = fd;
    buffer_printf(&overlay->options, "%s%s", key, fd_link(fd).path);
    return 0;
}

static int add_lower(struct overlay *overlay, int fd)
{
    return add_directory(overlay, overlay->options.length ? ":" : "lowerdir=", fd);
}

static int make_place(const struct overlay *overlay, const char *role)
{
    AUTO_FREE char *name = format_string("cache-%zu-%s", overlay->number, role);
    return mkdirat(overlay->stage, name, 0700) < 0 && errno != EEXIST
               ? -1
               : open_beneath(overlay->stage, name, O_PATH, 0);
}

/* With mount(2), because fsconfig(2) takes no value longer than 256 bytes. */
static int mount_overlay(struct overlay *overlay, const char *role, const char *options)
{
    AUTO_CLOSE int place = make_place(overlay, role);
    buffer_printf(&overlay->options, ",%s", options);
    int status = place < 0 ? -1
                           : mount("overlay", fd_link(place).path, "overlay", MS_NOSUID | MS_NODEV,
                                   overlay->options.data);
    overlay_reset(overlay);
    return status < 0 ? -1 : make_place(overlay, role);
}

/* overlayfs only takes directories that are attached in the mounter's own namespace. */
static int open_here(const struct overlay *overlay, const char *role, int *tree, const char *path)
{
    if (!tree)
        return open_no_symlinks(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    errno = ENOENT;
    AUTO_CLOSE int place = *tree < 0 ? -1 : make_place(overlay, role);
    if (place < 0 ||
        move_mount(*tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return -1;
    return take_fd(tree);
}

static bool is_cache_in(const struct mount *mount, const char *base)
{
    return mount->is_cache && path_is_within(mount->source, base);
}

static int put_whiteout(int parent, const char *name)
{
    if (mknodat(parent, name, S_IFCHR, 0) == 0)
        return 0;
    return errno != EEXIST || remove_tree(parent, name) < 0 ? -1
                                                            : mknodat(parent, name, S_IFCHR, 0);
}

static int make_whiteout(int top, const char *path)
{
    AUTO_FREE char *above = copy_bytes(path, (size_t)(strrchr(path, '/') - path));
    AUTO_CLOSE int parent = tree_make_path(top, above, true);
    return parent < 0 ? -1 : put_whiteout(parent, path_name(path));
}

/* Whites out all of the host's directory at `path` that is not shown, or on the way to what is. */
static int omit_unknown(int host, int edits, const char *base, const char *path,
                        const struct strlist *shown)
{
    const char *relative = path + strlen(base);
    AUTO_CLOSE int from = open_beneath(host, *relative ? relative + 1 : ".", O_DIRECTORY, 0);
    if (from < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    AUTO_STRLIST struct strlist names = {0};
    AUTO_CLOSE int to = tree_make_path(edits, relative, true);
    if (to < 0 || tree_list(from, &names) < 0)
        return -1;
    STRLIST_EACH (name, &names) {
        AUTO_FREE char *entry = path_join(path, name);
        bool is_on_the_way = false;
        STRLIST_EACH (inner, shown)
            is_on_the_way = is_on_the_way || path_is_within(inner, entry);
        if (!strlist_has(shown, entry) &&
            (is_on_the_way ? omit_unknown(host, edits, base, entry, shown)
                           : put_whiteout(to, name)) < 0)
            return -1;
    }
    return 0;
}

static int filter_host(int host, int edits, const char *base, const struct plan *plan)
{
    const char *filtered = plan->caches.filtered;
    if (!filtered || !path_is_within(filtered, base))
        return 0;
    AUTO_STRLIST struct strlist shown = {0};
    STRLIST_EACH (path, &plan->caches.shown)
        strlist_add(&shown, path);
    /* A file that gets a mount over it stays. An empty one made for that would last in the store.
     */
    for (const struct mount *at = plan->mounts; at < plan->mounts + plan->mount_count; at++)
        if (at->kind != MOUNT_LINK && S_ISREG(at->mode) && path_is_within(at->dest, filtered))
            strlist_add(&shown, at->dest);
    return omit_unknown(host, edits, base, filtered, &shown);
}

/* Adds the host's directory, and over it one that adds the absent caches and removes the secrets.
 */
static int add_host(struct overlay *overlay, struct caches *caches, const struct plan *plan)
{
    const char *base = caches->stacks[overlay->number].base;
    int edits = make_place(overlay, "edits");
    if (add_lower(overlay, edits) < 0)
        return -1;
    STRLIST_EACH (path, &plan->caches.absent) {
        AUTO_CLOSE int made = -1;
        if (path_is_within(path, base) &&
            (made = tree_make_path(edits, path + strlen(base), true)) < 0)
            return -1;
    }
    /* Backwards, so that a secret directory replaces the way to a secret inside it. */
    for (size_t i = plan->caches.omitted.count; i-- > 0;) {
        const char *path = plan->caches.omitted.items[i];
        if (path_is_within(path, base) && make_whiteout(edits, path + strlen(base)) < 0)
            return -1;
    }
    int *tree = caches->trees ? &caches->trees[overlay->number] : NULL;
    int host = open_here(overlay, "host", tree, base);
    if (add_lower(overlay, host) < 0)
        return errno == ENOENT ? 0 : -1;
    return filter_host(host, edits, base, plan);
}

static int mount_stack(struct overlay *overlay, struct caches *caches, const struct plan *plan,
                       int store)
{
    const struct cache_stack *stack = &caches->stacks[overlay->number];
    /* The kernel refuses a lower directory inside another, unless an overlay comes between them. */
    bool holds_store = stack->generations.count && path_is_within(stack->path, stack->base);
    AUTO_CLOSE int host = -1;
    if (holds_store && (add_host(overlay, caches, plan) < 0 ||
                        (host = mount_overlay(overlay, "inner", READ_OPTIONS)) < 0))
        return -1;
    AUTO_CLOSE int directory = open_beneath(store, path_name(stack->path), O_PATH, 0);
    AUTO_CLOSE int run = directory < 0 ? -1 : open_beneath(directory, stack->run, O_PATH, 0);
    if (run < 0)
        return -1;
    STRLIST_EACH (name, &stack->generations)
        if (add_lower(overlay, open_beneath(directory, name, O_PATH, 0)) < 0)
            return -1;
    if ((holds_store ? add_lower(overlay, take_fd(&host)) : add_host(overlay, caches, plan)) < 0 ||
        add_directory(overlay, ",upperdir=", open_beneath(run, CACHE_UPPER, O_PATH, 0)) < 0 ||
        add_directory(overlay, ",workdir=", open_beneath(run, CACHE_WORK, O_PATH, 0)) < 0)
        return -1;
    AUTO_CLOSE int top = mount_overlay(overlay, "top", WRITE_OPTIONS);
    struct statvfs system;
    if (top < 0 || fstatvfs(top, &system) < 0)
        return -1;
    errno = ENOSPC; /* It mounts read-only if it cannot fill its work directory. */
    return system.f_flag & ST_RDONLY ? -1 : take_fd(&top);
}

/* Makes sure of the mount points for the entries that lie in a cache, such as hidden files. */
static int fix_mount_points(int cache, const struct plan *plan, const struct mount *outer)
{
    const struct mount *last = NULL;
    for (const struct mount *inner = outer + 1; inner < plan->mounts + plan->mount_count; inner++) {
        if (inner->kind == MOUNT_LINK || !path_is_within(inner->dest, outer->dest) ||
            (last && path_is_within(inner->dest, last->dest)))
            continue;
        last = inner;
        AUTO_CLOSE int point =
            tree_make_path(cache, inner->dest + strlen(outer->dest), S_ISDIR(inner->mode));
        if (point < 0)
            return -1;
    }
    return 0;
}

static int open_cache(int top, const char *base, const struct plan *plan, const struct mount *mount)
{
    struct stat status;
    AUTO_CLOSE int cache = tree_make_path(top, mount->source + strlen(base), true);
    if (cache < 0 || fstat(cache, &status) < 0)
        return -1;
    /* An earlier command may have closed it. If it is another user's, it stays as it is. */
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        (void)chmod(fd_link(cache).path, status.st_mode | S_IRWXU);
    return fix_mount_points(cache, plan, mount) < 0
               ? -1
               : open_tree(cache, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
}

static int explain_refusal(const char *base, struct error *error)
{
    int cause = errno;
    fail_errno(error, "cannot mount an overlay on %s", base);
    return fail_hint(error, "%s",
                     cause == ENODEV   ? "load the module: modprobe overlay"
                     : cause == EPERM  ? "this needs Linux 5.11 or later, and permission to mount"
                     : cause == ENOSPC ? "make room on the disk, or see sbxrun --list-caches"
                                       : "the kernel's log may say why");
}

int caches_mount(struct caches *caches, const struct plan *plan, int stage, int *trees,
                 struct error *error)
{
    __attribute__((cleanup(overlay_reset))) struct overlay overlay = {.stage = stage};
    AUTO_CLOSE int store =
        open_here(&overlay, "store", caches->trees ? &caches->trees[caches->count] : NULL,
                  caches->store_path);
    if (store < 0)
        return fail_errno(error, "cannot reach the store %s", caches->store_path);
    for (; overlay.number < caches->count; overlay.number++) {
        const char *base = caches->stacks[overlay.number].base;
        AUTO_CLOSE int top = mount_stack(&overlay, caches, plan, store);
        if (top < 0)
            return explain_refusal(base, error);
        for (size_t i = 0; i < plan->mount_count; i++) {
            const struct mount *mount = &plan->mounts[i];
            if (is_cache_in(mount, base) && (trees[i] = open_cache(top, base, plan, mount)) < 0) {
                fail_errno(error, "cannot prepare %s", mount->dest);
                return fail_hint(error, "try sbxrun --clear-cache");
            }
        }
    }
    return 0;
}
