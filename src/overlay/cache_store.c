/* The store in which a project's writes to caches last between runs.
 *
 *     STORE/project            a symlink whose text is the project's path
 *     STORE/BASE/FIRST-LAST/   a generation: what the runs with those numbers wrote
 *     STORE/BASE/run-XXXXXX/   the upper and work directories of one sandbox
 *     STORE/BASE/spare-XXXXXX/ those of a sandbox that wrote nothing, for the next one to use
 *
 * Two overlays must not share an upper directory, and a lower one must not change while it is
 * mounted. So each sandbox writes to an upper directory of its own, and holds a shared lock on each
 * generation beneath it. When it ends, one rename makes that directory the newest generation.
 * Generations that nobody holds are then merged in place. If sandboxes overlap for so long that too
 * many pile up, they are merged into a new one by hard links. A generation whose numbers lie within
 * another's is obsolete, so that too takes effect by one rename. Whatever is neither current nor
 * locked is removed, which covers what a killed run leaves. BASE is locked while its generations
 * are listed or changed.
 *
 * References: the kernel's Documentation/filesystems/overlayfs.rst ("Sharing and copying layers",
 * "Changes to underlying filesystems"), flock(2).
 * Tests: tests/caches-store.bats. */
#include "overlay/cache_store.h"

#include "overlay/cache_merge.h"
#include "overlay/file_tree.h"
#include "overlay/owner_rights.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LOCK_TIMEOUT_MS 20000
/* Each generation slows down the look-up of a missing file. */
#define MANY_GENERATIONS 8
#define RUN "run-"
#define SPARE "spare-"
#define STORE_HINT "set XDG_STATE_HOME to a directory of yours on a local disk with free space"

struct range {
    unsigned long long first, last;
};

/* Waits, but not for ever: the process that has the lock may be stopped. */
static int lock_in_time(int fd, int kind)
{
    for (int waited = 0; flock(fd, kind | LOCK_NB) < 0; waited++) {
        if (errno != EWOULDBLOCK || waited == LOCK_TIMEOUT_MS)
            return -1;
        (void)usleep(1000);
    }
    return 0;
}

static int open_locked(int parent, const char *name, int kind)
{
    AUTO_CLOSE int fd = open_beneath(parent, name, O_RDONLY | O_DIRECTORY, 0);
    return fd < 0 || flock(fd, kind | LOCK_NB) < 0 ? -1 : take_fd(&fd);
}

/* A child that was just forked has a copy of the descriptor, and would keep the lock. */
static void unlock_and_close(int *fd)
{
    if (*fd >= 0)
        (void)flock(*fd, LOCK_UN);
    close_fd(fd);
}

static bool parse_range(const char *name, struct range *range)
{
    char *end;
    range->first = strtoull(name, &end, 10);
    range->last = *end == '-' ? strtoull(end + 1, &end, 10) : 0;
    return !*end && range->first > 0 && range->first <= range->last;
}

static struct range range_of(const char *name)
{
    struct range range;
    return parse_range(name, &range) ? range : (struct range){0, 0};
}

/* The newest first, and before those that it has made obsolete. */
static int compare_generations(const void *left, const void *right)
{
    struct range a = range_of(*(char *const *)left), b = range_of(*(char *const *)right);
    if (a.last != b.last)
        return a.last > b.last ? -1 : 1;
    return (a.first > b.first) - (a.first < b.first);
}

/* Sorts the entries into the current generations, the newest first, and the rest. */
static int list_generations(int directory, struct strlist *current, struct strlist *rest)
{
    AUTO_STRLIST struct strlist names = {0};
    if (tree_list(directory, &names) < 0)
        return -1;
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_generations);
    unsigned long long oldest = ~0ULL;
    STRLIST_EACH (name, &names) {
        struct range range;
        bool is_current = parse_range(name, &range) && range.last < oldest;
        oldest = is_current ? range.first : oldest;
        strlist_add(is_current ? current : rest, name);
    }
    return 0;
}

static int rename_to_range(int directory, const char *name, const char *oldest, const char *newest)
{
    AUTO_FREE char *range =
        format_string("%llu-%llu", range_of(oldest).first, range_of(newest).last);
    return renameat(directory, name, directory, range);
}

/* Merges the oldest two neighbours that nobody is using. Returns whether it did. */
static bool merge_in_place(const struct cache_stack *stack, const struct strlist *current)
{
    for (size_t i = current->count; i-- > 1;) {
        const char *older = current->items[i], *newer = current->items[i - 1];
        AUTO_CLOSE int target = open_locked(stack->directory, older, LOCK_EX);
        AUTO_CLOSE int source = target < 0 ? -1 : open_locked(stack->directory, newer, LOCK_EX);
        struct cache_merge how = {.host = i + 1 == current->count ? stack->base : NULL};
        if (source >= 0)
            return cache_merge(source, target, how) == 0 &&
                   rename_to_range(stack->directory, older, older, newer) == 0;
    }
    return false;
}

/* Leaves out old generations of many runs, so that a file is linked only a few times in all. */
static bool merge_by_links(const struct cache_stack *stack, const struct strlist *current)
{
    size_t count = 2;
    for (; count < current->count; count++) {
        struct range next = range_of(current->items[count]);
        if (next.last - next.first >= range_of(current->items[0]).last - next.last)
            break;
    }
    int directory = stack->directory;
    AUTO_FREE char *path = path_join(stack->path, "merge-XXXXXX");
    if (!mkdtemp(path))
        return false;
    AUTO_CLOSE int target = open_locked(directory, path_name(path), LOCK_EX);
    struct cache_merge how = {true, count == current->count ? stack->base : NULL};
    for (size_t i = count; i-- > 0;) {
        AUTO_CLOSE int source = open_locked(directory, current->items[i], LOCK_SH);
        if (target < 0 || source < 0 || cache_merge(source, target, how) < 0)
            return false;
    }
    return rename_to_range(directory, path_name(path), current->items[count - 1],
                           current->items[0]) == 0;
}

/* A failure loses nothing, and the next sandbox that writes tries again. */
static int compact(const void *context, struct buffer *outputs, struct error *error)
{
    (void)outputs;
    const struct cache_stack *stack = context;
    for (bool has_merged = true; has_merged;) {
        AUTO_STRLIST struct strlist current = {0}, rest = {0};
        if (list_generations(stack->directory, &current, &rest) < 0)
            return fail_errno(error, "cannot list %s", stack->path);
        has_merged = merge_in_place(stack, &current) ||
                     (current.count > MANY_GENERATIONS && merge_by_links(stack, &current));
    }
    return 0;
}

/* BASE need not be locked for this, since a leftover never comes into use again. */
void cache_stack_sweep(struct cache_stack *stack)
{
    STRLIST_EACH (name, &stack->leftovers) {
        AUTO_CLOSE int lock = open_locked(stack->directory, name, LOCK_EX);
        if (lock >= 0)
            (void)remove_tree(stack->directory, name);
    }
    strlist_free(&stack->leftovers);
}

static int check_file_system(int store, const char *path, struct error *error)
{
    struct statfs system;
    if (fstatfs(store, &system) < 0)
        return fail_errno(error, "cannot examine %s", path);
    if (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == NFS_SUPER_MAGIC ||
        (fgetxattr(store, "user.overlay.opaque", NULL, 0) < 0 && errno == ENOTSUP))
        return fail(error, "%s is on overlayfs or NFS, or has no extended attributes", path);
    return 0;
}

/* The lock on the directory of all stores keeps this from opening one that is being cleared. */
static int open_store(const struct cache_plan *caches, struct error *error)
{
    AUTO_FREE char *path = path_parent(caches->store);
    if (make_own_directories(path) < 0)
        return fail_errno(error, "cannot make %s", path);
    AUTO_CLOSE int stores = open_private_directory(path, error);
    if (stores < 0 || (caches->bases.count && check_file_system(stores, path, error) < 0))
        return -1;
    const char *name = path_name(caches->store);
    if (lock_in_time(stores, LOCK_SH) < 0 || (mkdirat(stores, name, 0700) < 0 && errno != EEXIST))
        return fail_errno(error, "cannot make %s", caches->store);
    AUTO_CLOSE int store = open_locked(stores, name, LOCK_SH);
    if (store < 0 || (symlinkat(caches->project, store, CACHE_PROJECT_LINK) < 0 && errno != EEXIST))
        return fail_errno(error, "cannot open %s", caches->store);
    return take_fd(&store);
}

int cache_store_open(const struct cache_plan *caches, struct error *error)
{
    int store = open_store(caches, error);
    return store < 0 ? fail_hint(error, STORE_HINT) : store;
}

int cache_store_clear(int stores, const char *name, struct error *error)
{
    /* Renamed first, so that no sandbox ever sees half of it. */
    AUTO_FREE char *renamed = format_string("cleared-%d", getpid());
    if (lock_in_time(stores, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock the stores");
    AUTO_CLOSE int store = open_locked(stores, name, LOCK_EX);
    int status = store < 0 ? -1 : renameat(stores, name, stores, renamed);
    int cause = errno;
    (void)flock(stores, LOCK_UN);
    if (status < 0 && cause == EWOULDBLOCK) {
        fail(error, "a sandbox is using the store (let it end, or see sbxrun --list)");
        error->code = EBUSY;
        return -1;
    }
    errno = cause;
    return status < 0 || remove_tree(stores, renamed) < 0
               ? fail_errno(error, "cannot remove the store")
               : 0;
}

static int make_run(struct cache_stack *stack)
{
    AUTO_FREE char *run = path_join(stack->path, RUN "XXXXXX");
    if (!mkdtemp(run))
        return -1;
    stack->run = copy_string(path_name(run));
    stack->run_lock = open_locked(stack->directory, stack->run, LOCK_EX);
    return stack->run_lock < 0 || mkdirat(stack->run_lock, CACHE_UPPER, 0700) < 0
               ? -1
               : mkdirat(stack->run_lock, CACHE_WORK, 0700);
}

/* A volatile mount marks its work directory as unfit for another, so that mark is moved out. It is
 * removed with the leftovers, while the supervisor would otherwise wait for init. */
static bool reuse_spare(struct cache_stack *stack, const char *name)
{
    AUTO_FREE char *run = format_string(RUN "%s", name + strlen(SPARE));
    AUTO_FREE char *used = format_string("used-%s", name + strlen(SPARE));
    AUTO_CLOSE int lock = open_locked(stack->directory, name, LOCK_EX);
    if (lock < 0 || renameat(lock, CACHE_WORK "/work", stack->directory, used) < 0 ||
        renameat(stack->directory, name, stack->directory, run) < 0)
        return false;
    stack->run = TAKE(run);
    stack->run_lock = take_fd(&lock);
    strlist_add_owned(&stack->leftovers, TAKE(used));
    return true;
}

static int begin_run(struct cache_stack *stack)
{
    AUTO_STRLIST struct strlist current = {0};
    if (list_generations(stack->directory, &current, &stack->leftovers) < 0)
        return -1;
    errno = EMLINK;
    if (current.count > CACHE_MAX_GENERATIONS)
        return -1;
    STRLIST_EACH (name, &current) {
        int lock = open_locked(stack->directory, name, LOCK_SH);
        if (lock < 0)
            return -1;
        stack->generation_locks[stack->generations.count] = lock;
        strlist_add(&stack->generations, name);
    }
    STRLIST_EACH (name, &stack->leftovers)
        if (starts_with(name, SPARE) && reuse_spare(stack, name))
            return 0;
    return make_run(stack);
}

int cache_stack_open(struct cache_stack *stack, const char *store, const char *base,
                     struct error *error)
{
    AUTO_FREE char *name = cache_name_for(base);
    *stack = (struct cache_stack){base, path_join(store, name), -1, .run_lock = -1};
    int status = -1;
    if ((mkdir(stack->path, 0700) == 0 || errno == EEXIST) &&
        (stack->directory = open_no_symlinks(AT_FDCWD, stack->path, O_RDONLY, 0)) >= 0 &&
        lock_in_time(stack->directory, LOCK_EX) == 0)
        status = begin_run(stack);
    if (status < 0) {
        fail_errno(error, "cannot use the store %s", store);
        fail_hint(error, "see sbxrun --list-caches, or " STORE_HINT);
    }
    if (stack->directory >= 0)
        (void)flock(stack->directory, LOCK_UN);
    return status;
}

/* Returns whether there is a new generation. */
static bool publish(const struct cache_stack *stack)
{
    AUTO_STRLIST struct strlist current = {0}, rest = {0};
    if (list_generations(stack->directory, &current, &rest) < 0)
        return false;
    unsigned long long number = current.count ? range_of(current.items[0]).last + 1 : 1;
    AUTO_FREE char *name = format_string("%llu-%llu", number, number);
    /* The command may have closed the directory, and moving one needs the right to write to it. */
    return fchmodat(stack->run_lock, CACHE_UPPER, 0700, 0) == 0 &&
           renameat(stack->run_lock, CACHE_UPPER, stack->directory, name) == 0;
}

/* The kernel makes these with mode 0, which would stop the user's own rm -r, du and backups. */
static void open_up_work(int run)
{
    static const char *const paths[] = {CACHE_WORK "/work", CACHE_WORK "/work/incompat",
                                        CACHE_WORK "/work/incompat/volatile"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (fchmodat(run, paths[i], 0700, 0) < 0)
            return;
}

/* Making and removing directories is a good part of a short run's time. */
static bool leave_as_spare(const struct cache_stack *stack)
{
    AUTO_STRLIST struct strlist written = {0};
    AUTO_FREE char *spare = format_string(SPARE "%s", stack->run + strlen(RUN));
    AUTO_CLOSE int upper = tree_open(stack->run_lock, CACHE_UPPER, O_DIRECTORY);
    if (upper < 0 || tree_list(upper, &written) < 0 || written.count)
        return false;
    open_up_work(stack->run_lock);
    return renameat(stack->directory, stack->run, stack->directory, spare) == 0;
}

static void end_run(struct cache_stack *stack, bool keeps)
{
    AUTO_STRLIST struct strlist current = {0};
    if (leave_as_spare(stack) || lock_in_time(stack->directory, LOCK_EX) < 0)
        return;
    struct buffer outputs[OWNER_OUTPUTS] = {0};
    struct error ignored;
    if (keeps && publish(stack))
        (void)owner_call(compact, stack, outputs, &ignored);
    (void)list_generations(stack->directory, &current, &stack->leftovers);
    (void)flock(stack->directory, LOCK_UN);
    unlock_and_close(&stack->run_lock);
}

void cache_stack_close(struct cache_stack *stack, bool keeps)
{
    for (size_t i = 0; i < stack->generations.count; i++)
        unlock_and_close(&stack->generation_locks[i]);
    if (stack->run_lock >= 0)
        end_run(stack, keeps);
    cache_stack_sweep(stack);
    unlock_and_close(&stack->run_lock);
    close_fd(&stack->directory);
    strlist_free(&stack->generations);
    free(stack->run);
    free(stack->path);
}
