/* The mirrors of a sandbox's caches, where there are no mounts. See plan/cache_mirrors.c. */
#pragma once

#include "plan/plan.h"

#define MIRROR_FILL_SECONDS 10

struct mirrors {
    int store;
    char *path;         /* a cache's own path follows this; NULL if there are no mirrors */
    bool is_incomplete; /* some of the host's content is not there yet */
};

/* In the supervisor, before the sandbox starts. Close them even if this fails. */
int mirrors_open(struct mirrors *mirrors, const struct plan *plan, struct error *error);
void mirrors_close(struct mirrors *mirrors);
