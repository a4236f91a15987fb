/* A layer's changes as a patch in git's format. */
#pragma once

#include "workspace/changes.h"

/* Takes whole lines, and returns false to end the patch there. */
typedef bool patch_sink(void *owner, const char *lines, size_t length);

int patch_write(const struct layer *layer, const struct strlist *paths, patch_sink *sink,
                void *owner, struct error *error);
/* Adds lines of a patch as a terminal should get them. */
void patch_add_for_terminal(struct buffer *out, const char *lines, size_t length, bool colour);
