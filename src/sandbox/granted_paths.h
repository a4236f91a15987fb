/* The paths that --grant has added to a live sandbox. */
#pragma once

#include "plan/plan.h"

struct granted_paths {
    int mounts, ruleset; /* the sandbox's mount namespace and Landlock ruleset, or -1 */
    struct strlist ro, rw;
};

int granted_paths_add(struct granted_paths *paths, const struct plan *plan, const char *path,
                      bool writable, struct error *error);
int granted_paths_remove(struct granted_paths *paths, const struct plan *plan, const char *path,
                         bool writable, struct error *error);
void granted_paths_close(struct granted_paths *paths);
