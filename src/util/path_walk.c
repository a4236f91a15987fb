/* Opens a path one name at a time, where openat2() is missing: in gVisor, and inside sbxrun, whose
 * filter cannot read that call's flags.
 *
 * Each name is opened with O_NOFOLLOW from the descriptor of the one before, and judged by its own
 * descriptor. So, as with openat2(), a symlink that a command swaps in is never followed unseen.
 *
 * References: openat2(2), path_resolution(7), and symlink(7) under "Magic links".
 * Tests: tests/unit/path_walk_test.c, tests/nested.bats */
#include "util/path_walk.h"

#include "util/compat.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

/* The kernel's limit for one look-up. */
#define MAX_LINKS 40
#define PROC_ROOT_INODE 1

struct walk {
    int flags;
    mode_t mode;
    unsigned resolve;
    int links;
};

static int refuse(int code)
{
    errno = code;
    return -1;
}

/* The links at the top of /proc, such as self, are ordinary ones. */
static bool may_hold_magic_links(int directory)
{
    struct statfs system;
    struct stat status;
    return fstatfs(directory, &system) < 0 || fstat(directory, &status) < 0 ||
           (system.f_type == PROC_SUPER_MAGIC && status.st_ino != PROC_ROOT_INODE);
}

/* Fails with ELOOP if the name is a symlink that the flags would follow. */
static int open_name(int directory, const char *name, int flags, mode_t mode)
{
    struct stat status;
    AUTO_CLOSE int fd = openat(directory, name, flags | O_NOFOLLOW | O_CLOEXEC, mode);
    if (flags & O_NOFOLLOW)
        return take_fd(&fd);
    if (fd < 0 && errno == ENOTDIR) {
        bool is_link =
            fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
        return refuse(is_link ? ELOOP : ENOTDIR);
    }
    if (fd < 0 || !(flags & O_PATH))
        return take_fd(&fd);
    if (fstat(fd, &status) < 0)
        return -1;
    return S_ISLNK(status.st_mode) ? refuse(ELOOP) : take_fd(&fd);
}

static int walk_from(struct walk *walk, int start, const char *path);

static int follow(struct walk *walk, int directory, const char *name, const char *rest)
{
    if ((walk->resolve & RESOLVE_NO_SYMLINKS) || ++walk->links > MAX_LINKS ||
        may_hold_magic_links(directory))
        return refuse(ELOOP);
    AUTO_FREE char *target = read_link(directory, name);
    AUTO_FREE char *path = target ? format_string("%s%s", target, rest) : NULL;
    return path ? walk_from(walk, directory, path) : -1;
}

static int walk_from(struct walk *walk, int start, const char *path)
{
    bool stays_beneath = walk->resolve & RESOLVE_BENEATH;
    if (path[0] == '/' && stays_beneath)
        return refuse(EXDEV);
    AUTO_CLOSE int directory =
        openat(start, path[0] == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    while (directory >= 0) {
        path += strspn(path, "/");
        size_t length = strcspn(path, "/");
        AUTO_FREE char *name = length ? copy_bytes(path, length) : copy_string(".");
        path += length;
        if (stays_beneath && strcmp(name, "..") == 0)
            return refuse(EXDEV);
        /* A name with a slash after it is a directory, also at the end. */
        int fd = *path ? open_name(directory, name, O_PATH | O_DIRECTORY, 0)
                       : open_name(directory, name, walk->flags, walk->mode);
        if (fd < 0 && errno == ELOOP && (*path || !(walk->flags & O_NOFOLLOW)))
            return follow(walk, directory, name, path);
        if (!*path)
            return fd;
        close_fd(&directory);
        directory = fd;
    }
    return -1;
}

int open_by_walking(int directory, const char *path, int flags, mode_t mode, unsigned resolve)
{
    if (!*path || strlen(path) >= PATH_MAX)
        return refuse(*path ? ENAMETOOLONG : ENOENT);
    return walk_from(&(struct walk){flags, mode, resolve, 0}, directory, path);
}
