/* The paths that --grant has added to a live sandbox. */
#pragma once

#include "plan/plan.h"

struct granted_path {
    char *path;
    bool writable;
    dev_t device; /* these two of the host's file */
    ino_t inode;
    int parent; /* the mount point's directory, which a command may rename */
    uint64_t mount_id;
    bool made_mount_point;
};

struct granted_paths {
    int mounts, ruleset; /* the sandbox's mount namespace and Landlock ruleset, or -1 */
    struct granted_path *items;
    size_t count;
};

int granted_paths_add(struct granted_paths *paths, const struct plan *plan, const char *path,
                      bool writable, struct error *error);
int granted_paths_remove(struct granted_paths *paths, const struct plan *plan, const char *path,
                         bool writable, struct error *error);
void granted_paths_list(const struct granted_paths *paths, bool writable, struct strlist *list);
void granted_paths_close(struct granted_paths *paths);
