/* File access in a tree that an untrusted command has shaped, and may still be changing.
 *
 * sbxrun reads a layer and writes the workdir with the caller's rights. A symlink anywhere in a
 * path could lead it to a file outside, a FIFO in place of a file could block it for ever, and a
 * copied attribute could carry file capabilities. So paths are opened with openat2(), beneath a
 * directory descriptor and through no symlink. A file is opened with O_NONBLOCK and its type is
 * checked afterwards, on the descriptor, so it cannot be swapped in between. Only ACLs and user.*
 * attributes are copied, less those of overlayfs.
 *
 * References: openat2(2).
 * Tests: tests/workspace-apply.bats */
#include "overlay/file_tree.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CHUNK_SIZE ((size_t)65536)

int node_read(int directory, const char *name, struct node *node)
{
    struct stat status;
    *node = (struct node){0};
    if (directory < 0)
        return 0;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (S_ISCHR(status.st_mode) && status.st_rdev == 0) {
        node->whiteout = true;
        return 0;
    }
    *node = (struct node){
        .mode = status.st_mode,
        .uid = status.st_uid,
        .gid = status.st_gid,
        .size = S_ISDIR(status.st_mode) ? 0 : (uint64_t)status.st_size,
        .inode = status.st_ino,
        .links = status.st_nlink,
        .modified = status.st_mtim,
        .changed = status.st_ctim,
    };
    return 0;
}

const char *node_type_name(const struct node *node)
{
    switch (node->mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFLNK:
        return "symlink";
    case S_IFIFO:
        return "fifo";
    case S_IFSOCK:
        return "socket";
    default:
        return "device";
    }
}

bool node_same_type(const struct node *one, const struct node *other)
{
    return (one->mode & S_IFMT) == (other->mode & S_IFMT);
}

bool node_same_file(const struct node *one, const struct node *other)
{
    if (one->mode != other->mode || one->mode == 0 || S_ISDIR(one->mode))
        return one->mode == other->mode;
    /* The change time catches a write whose modification time was put back. It also moves when
     * another hard link to the file comes or goes, which is no change to this one. */
    bool relinked = one->links > 1 || other->links > 1;
    return one->inode == other->inode && one->size == other->size &&
           time_compare(one->modified, other->modified) == 0 &&
           (relinked || time_compare(one->changed, other->changed) == 0);
}

mode_t node_safe_mode(const struct node *node)
{
    return node->mode & ~(mode_t)(S_ISDIR(node->mode) ? S_ISUID : S_ISUID | S_ISGID);
}

int time_compare(struct timespec one, struct timespec other)
{
    if (one.tv_sec != other.tv_sec)
        return one.tv_sec < other.tv_sec ? -1 : 1;
    return (int)(one.tv_nsec - other.tv_nsec);
}

int tree_open(int root, const char *path, int flags)
{
    AUTO_CLOSE int step = -1;
    while (strlen(path) >= PATH_MAX) {
        const char *slash = memrchr(path, '/', PATH_MAX);
        if (!slash) {
            errno = ENAMETOOLONG;
            return -1;
        }
        AUTO_FREE char *part = copy_bytes(path, (size_t)(slash - path));
        int next = open_beneath(root, part, O_PATH | O_DIRECTORY, 0);
        if (next < 0)
            return -1;
        close_fd(&step);
        root = step = next;
        path = slash + 1;
    }
    return open_beneath(root, path, flags, 0);
}

int tree_open_parent(int root, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return tree_open(root, parent, O_PATH | O_DIRECTORY);
}

int tree_open_file(int directory, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = tree_open(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = ESTALE;
    return S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

int tree_list(int directory, struct strlist *names)
{
    if (directory < 0)
        return 0;
    AUTO_CLOSEDIR DIR *stream = open_directory(directory, ".");
    if (!stream)
        return errno == ENOENT ? 0 : -1;
    for (;;) {
        errno = 0;
        const struct dirent *entry = next_entry(stream);
        if (!entry)
            return errno ? -1 : 0;
        strlist_add(names, entry->d_name);
    }
}

int tree_read(int directory, const char *name, const struct node *node, size_t limit,
              struct buffer *out)
{
    if (S_ISLNK(node->mode)) {
        AUTO_FREE char *target = read_link(directory, name);
        if (target)
            buffer_add_string(out, target);
        return target ? 0 : -1;
    }
    errno = EFBIG;
    AUTO_CLOSE int fd = node->size > limit ? -1 : tree_open_file(directory, name);
    return fd < 0 ? -1 : read_all(fd, limit, out);
}

static off_t next_data(int fd, off_t at)
{
    off_t start = lseek(fd, at, SEEK_DATA);
    return start >= 0 ? start : errno == ENXIO ? lseek(fd, 0, SEEK_END) : at;
}

/* Skips the holes that both have, or one sparse file could keep it busy for days. */
static int same_bytes(int one, int other)
{
    static char ours[CHUNK_SIZE], theirs[CHUNK_SIZE];
    for (off_t at = 0;;) {
        off_t our_start = next_data(one, at), their_start = next_data(other, at);
        at = our_start < their_start ? our_start : their_start;
        ssize_t length = pread(one, ours, CHUNK_SIZE, at);
        ssize_t other_length = length < 0 ? -1 : pread(other, theirs, CHUNK_SIZE, at);
        if (other_length < 0)
            return -1;
        if (length != other_length || memcmp(ours, theirs, (size_t)length) != 0)
            return 0;
        if (length == 0)
            return 1;
        at += length;
    }
}

int tree_same_content(int one, int other, const char *name, const struct node *node)
{
    if (S_ISLNK(node->mode)) {
        AUTO_FREE char *ours = read_link(one, name);
        AUTO_FREE char *theirs = ours ? read_link(other, name) : NULL;
        return theirs ? strcmp(ours, theirs) == 0 : -1;
    }
    AUTO_CLOSE int ours = tree_open_file(one, name);
    AUTO_CLOSE int theirs = ours < 0 ? -1 : tree_open_file(other, name);
    return theirs < 0 ? -1 : same_bytes(ours, theirs);
}

static bool is_portable_attribute(const char *name)
{
    return starts_with(name, "system.posix_acl_") ||
           (starts_with(name, "user.") && !starts_with(name, "user.overlay."));
}

int tree_copy_attributes(int from, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t total = flistxattr(from, names, sizeof names);
    if (total < 0)
        return errno == ENOTSUP ? 0 : -1;
    for (const char *name = names; name < names + total; name += strlen(name) + 1) {
        if (!is_portable_attribute(name))
            continue;
        ssize_t length = fgetxattr(from, name, value, sizeof value);
        if (length < 0)
            return -1;
        /* EINVAL is an ACL that names someone whom this user namespace does not map. */
        if (fsetxattr(to, name, value, (size_t)length, 0) < 0 && errno != ENOTSUP &&
            errno != EINVAL)
            return -1;
    }
    return 0;
}

int tree_set_owner(int directory, const char *name, const struct node *owner)
{
    if (fchownat(directory, name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    return errno == EPERM || errno == EINVAL ? 0 : -1;
}

bool tree_on_same_mount(int one, int other)
{
    struct statx ours, theirs;
    return statx(one, "", AT_EMPTY_PATH, STATX_MNT_ID, &ours) == 0 &&
           statx(other, "", AT_EMPTY_PATH, STATX_MNT_ID, &theirs) == 0 &&
           (ours.stx_mask & STATX_MNT_ID) && ours.stx_mnt_id == theirs.stx_mnt_id &&
           ours.stx_dev_minor == theirs.stx_dev_minor;
}

/* Opens one name with O_PATH, after replacing whatever is there if it is not of the right type. */
static int open_or_make(int parent, const char *name, bool is_directory)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != ENOENT)
            return -1;
        status.st_mode = 0;
    }
    bool fits =
        status.st_mode && !S_ISLNK(status.st_mode) && S_ISDIR(status.st_mode) == is_directory;
    if (!fits && status.st_mode && remove_tree(parent, name) < 0)
        return -1;
    /* Another run of the project may be making the same. */
    if (!fits &&
        (is_directory ? mkdirat(parent, name, 0700) : mknodat(parent, name, S_IFREG | 0600, 0)) <
            0 &&
        errno != EEXIST)
        return -1;
    return open_beneath(parent, name, O_PATH, 0);
}

int tree_make_path(int top, const char *path, bool is_directory)
{
    struct stat status;
    AUTO_CLOSE int fd = open_beneath(top, *path ? path + 1 : ".", O_PATH, 0);
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) == is_directory)
        return take_fd(&fd);
    if (!*path)
        return -1;
    AUTO_FREE char *above = copy_bytes(path, (size_t)(strrchr(path, '/') - path));
    AUTO_CLOSE int parent = tree_make_path(top, above, true);
    return parent < 0 ? -1 : open_or_make(parent, path_name(path), is_directory);
}
