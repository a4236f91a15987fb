/* Tools change their indexes and locks in place, and those are small, so they are copied. Packages
 * and objects are large and never change, so they become symlinks to the host's read-only files.
 *
 * A stamp records when a mirror was last complete. Only the host's directories that have changed
 * since are compared, and of two files the newer wins. This runs confined: see cache_mirror.c. */
#include "overlay/mirror_fill.h"

#include "overlay/file_tree.h"
#include "plan/known_tools.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define MAX_COPIED_BYTES (64 << 10)
#define MAX_INDEX_BYTES (256 << 20)
#define MIN_FREE_BYTES (256 << 20)
#define MAX_DEPTH 100
#define INDEX_NAMES "*.@(db|sqlite*|bin|lock)"
#define UNFINISHED ".sbxrun-new"

struct fill {
    struct timespec since;
    struct strlist derived;
};

/* One directory on both sides. */
struct sides {
    const char *path; /* the host's */
    int host, mirror;
};

static bool has_room(int directory, off_t size)
{
    struct statvfs system;
    errno = ENOSPC;
    return fstatvfs(directory, &system) == 0 &&
           (uint64_t)system.f_bavail * system.f_frsize >= MIN_FREE_BYTES + (uint64_t)size;
}

static int copy_file(int from, int directory, const struct stat *status)
{
    AUTO_CLOSE int to = openat(directory, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               status->st_mode & ACCESSPERMS);
    ssize_t step = to < 0 ? -1 : 1;
    while (step > 0)
        step = sendfile(to, from, NULL, 1 << 30);
    return step < 0 ? -1 : futimens(to, (struct timespec[]){status->st_atim, status->st_mtim});
}

static int make_entry(const struct sides *sides, const char *name, const struct stat *status)
{
    if (S_ISLNK(status->st_mode)) {
        AUTO_FREE char *target = read_link(sides->host, name);
        return target ? symlinkat(target, sides->mirror, UNFINISHED) : -1;
    }
    AUTO_CLOSE int file = tree_open_file(sides->host, name);
    if (file < 0)
        return -1;
    if (status->st_size <= MAX_COPIED_BYTES)
        return copy_file(file, sides->mirror, status);
    if (status->st_size <= MAX_INDEX_BYTES && fnmatch(INDEX_NAMES, name, FNM_EXTMATCH) == 0)
        return has_room(sides->mirror, status->st_size) ? copy_file(file, sides->mirror, status)
                                                        : -1;
    AUTO_FREE char *target = path_join(sides->path, name);
    return symlinkat(target, sides->mirror, UNFINISHED);
}

/* What is hidden, gone or in the project's way is left out. Only a lack of room is a failure. */
static int outcome(int status)
{
    return status < 0 && (errno == ENOSPC || errno == EDQUOT || errno == EMFILE) ? -1 : 0;
}

static int fill_file(const struct sides *sides, const char *name, const struct stat *status)
{
    struct stat own;
    if ((!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode)) ||
        (fstatat(sides->mirror, name, &own, AT_SYMLINK_NOFOLLOW) == 0 &&
         time_compare(status->st_mtim, own.st_mtim) <= 0))
        return 0;
    /* Under another name at first, since a command of the project may be running. */
    if (make_entry(sides, name, status) == 0 &&
        renameat(sides->mirror, UNFINISHED, sides->mirror, name) == 0)
        return 0;
    int result = outcome(-1);
    (void)unlinkat(sides->mirror, UNFINISHED, 0);
    return result;
}

/* A tool could not write a file whose name is a link to what the host has removed. */
static void remove_stale_links(const struct sides *sides)
{
    (void)unlinkat(sides->mirror, UNFINISHED, 0);
    AUTO_CLOSEDIR DIR *directory = open_directory(sides->mirror, ".");
    for (struct dirent *entry; directory && (entry = next_entry(directory));) {
        AUTO_FREE char *target =
            entry->d_type == DT_LNK ? read_link(sides->mirror, entry->d_name) : NULL;
        if (target && path_is_within(target, sides->path) && access(target, F_OK) < 0)
            (void)unlinkat(sides->mirror, entry->d_name, 0);
    }
}

static bool is_derived(const struct fill *fill, const char *path)
{
    STRLIST_EACH (pattern, &fill->derived)
        if (fnmatch(pattern, path, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static int fill_entries(const struct fill *fill, const struct sides *sides, bool has_changed,
                        int depth);

static int fill_directory(const struct fill *fill, const struct sides *parent, const char *name,
                          bool has_changed, int depth)
{
    AUTO_FREE char *path = path_join(parent->path, name);
    if (depth > MAX_DEPTH || is_derived(fill, path))
        return 0;
    AUTO_CLOSE int host = open_beneath(parent->host, name, O_RDONLY | O_DIRECTORY, 0);
    if (host < 0)
        return outcome(-1);
    bool is_new = mkdirat(parent->mirror, name, 0755) == 0;
    AUTO_CLOSE int mirror = is_new || errno == EEXIST
                                ? open_beneath(parent->mirror, name, O_PATH | O_DIRECTORY, 0)
                                : -1;
    if (mirror < 0)
        return outcome(-1);
    return fill_entries(fill, &(struct sides){path, host, mirror}, has_changed || is_new, depth);
}

static int fill_entries(const struct fill *fill, const struct sides *sides, bool has_changed,
                        int depth)
{
    if (has_changed && !has_room(sides->mirror, 0))
        return -1;
    if (has_changed)
        remove_stale_links(sides);
    AUTO_CLOSEDIR DIR *directory = open_directory(sides->host, ".");
    int result = directory ? 0 : outcome(-1);
    for (struct dirent *entry; directory && result == 0 && (entry = next_entry(directory));) {
        struct stat status;
        if ((!has_changed && entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) ||
            fstatat(sides->host, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        bool is_newer = time_compare(status.st_ctim, fill->since) >= 0;
        if (!S_ISDIR(status.st_mode))
            result = has_changed ? fill_file(sides, entry->d_name, &status) : 0;
        else if (has_changed || is_newer || status.st_nlink != 2) /* 2: it has no subdirectory */
            result = fill_directory(fill, sides, entry->d_name, is_newer, depth + 1);
    }
    return result;
}

static int open_stamp(int top, const struct mirror *mirror)
{
    AUTO_FREE char *hash = cache_name_for(mirror->source);
    AUTO_FREE char *name = format_string(".filled-%s", hash);
    AUTO_CLOSE int stamp = open_beneath(top, name, O_RDWR | O_CREAT | O_NONBLOCK, 0600);
    return stamp < 0 || flock(stamp, LOCK_EX) < 0 ? -1 : take_fd(&stamp);
}

int mirror_fill(const char *top, const struct mirror *mirror)
{
    struct fill fill = {0};
    struct timespec began;
    struct stat status;
    AUTO_CLOSE int all = open_no_symlinks(AT_FDCWD, top, O_PATH, 0);
    AUTO_CLOSE int stamp = all < 0 ? -1 : open_stamp(all, mirror);
    AUTO_CLOSE int host = open_no_symlinks(AT_FDCWD, mirror->source, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int own = open_beneath(all, mirror->path + 1, O_PATH | O_DIRECTORY, 0);
    if (stamp < 0 || host < 0 || own < 0 || fstat(host, &status) < 0 ||
        clock_gettime(CLOCK_REALTIME_COARSE, &began) < 0 ||
        read(stamp, &fill.since, sizeof fill.since) < 0)
        return -1;
    strlist_split(&fill.derived, mirror->tool ? mirror->tool->mirror.derived ?: "" : "", " ");
    int result = fill_entries(&fill, &(struct sides){mirror->source, host, own},
                              time_compare(status.st_ctim, fill.since) >= 0, 0);
    strlist_free(&fill.derived);
    return result < 0 || pwrite(stamp, &began, sizeof began, 0) < 0 ? -1 : 0;
}
