/* Files in a tree that someone untrusted has shaped: any names, any depth, symlinks anywhere.
 * Functions return -1 and set errno. A `directory` of -1 stands for one that does not exist. */
#pragma once

#include "util/buffer.h"
#include "util/strlist.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* What lstat() says of a file. All zeroes means that there is none. */
struct node {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint64_t size, inode, links;
    struct timespec modified, changed;
    bool whiteout; /* overlayfs's mark for a deleted file; the rest is then zero */
};

int node_read(int directory, const char *name, struct node *node);
const char *node_type_name(const struct node *node);
bool node_same_type(const struct node *one, const struct node *other);
/* Whether two looks at a name found the same file, unwritten in between. */
bool node_same_file(const struct node *one, const struct node *other);
/* The mode that --apply would give it: no setuid or setgid, but for a directory's setgid. */
mode_t node_safe_mode(const struct node *node);
/* Negative, zero or positive, like strcmp(). */
int time_compare(struct timespec one, struct timespec other);

/* Opens a path of any length beneath `root`, through no symlink. */
int tree_open(int root, const char *path, int flags);
/* Opens the directory that holds `path`, with O_PATH. */
int tree_open_parent(int root, const char *path);
/* Opens a regular file for reading, and never waits on a FIFO that has taken its place. */
int tree_open_file(int directory, const char *path);
/* Opens a path that is empty or starts with a slash, with O_PATH. Makes what is missing on the way,
 * and replaces a symlink or a file of the wrong type. */
int tree_make_path(int top, const char *path, bool is_directory);
/* Adds the names in a directory. */
int tree_list(int directory, struct strlist *names);
/* A file's bytes or a symlink's target. Fails with EFBIG past `limit`. */
int tree_read(int directory, const char *name, const struct node *node, size_t limit,
              struct buffer *out);
/* Whether two files, or two symlinks, called `name` hold the same bytes: 1, 0 or -1. */
int tree_same_content(int one, int other, const char *name, const struct node *node);
/* Copies ACLs and user.* attributes, where both file systems have them. */
int tree_copy_attributes(int from, int to);
/* Gives a file the node's owner, if the caller has that right. */
int tree_set_owner(int directory, const char *name, const struct node *owner);
/* A rename cannot leave its mount, even for another of the same file system. */
bool tree_on_same_mount(int one, int other);
