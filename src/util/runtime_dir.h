/* sbxrun's own directory on the host, which no sandbox sees, and scratch directories that clean up
 * after a killed run. */
#pragma once

#include "util/error.h"

#include <sys/types.h>

/* $XDG_RUNTIME_DIR/sbxrun, or else /tmp/sbxrun-UID, or that name in $TMPDIR if an outer sandbox has
 * closed it. Allocated; it may not exist yet. */
char *runtime_directory(void);

/* A private directory. It is in use for as long as some process holds `lock`. */
struct scratch {
    char *path; /* NULL if there is none */
    int lock;
};

/* Where scratch directories may be; NULL ends the list. */
extern const char *const scratch_bases[];
/* The directory that holds a user's scratch directories under `base`. Allocated. */
char *scratch_parent(const char *base, uid_t uid);
/* Removes the scratch directories, under every base, that are no longer in use. */
void scratch_sweep(void);

/* Makes one under `base`, such as /tmp, and removes those there that are no longer in use. */
int scratch_create(struct scratch *scratch, const char *base, struct error *error);
/* The same, but in $TMPDIR if `base` is closed, as an outer sandbox may have it. */
int scratch_create_anywhere(struct scratch *scratch, const char *base, struct error *error);
/* What cannot be removed now is left to the next sweep. */
void scratch_remove(struct scratch *scratch);
