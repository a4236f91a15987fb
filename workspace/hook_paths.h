/* Ordinary-looking files that a real repository has made its hooks or its config: through
 * core.hooksPath, an include, or a symlink. */
#pragma once

#include "base/strlist.h"
#include "workspace/walk.h"

/* Adds to `paths`, relative to the workdir, those of the checkout that the pair is, if it is one.
 * For the top, that is the checkout which the workdir lies in. */
void hook_paths_collect(struct strlist *paths, const char *workdir, const struct pair *pair);
/* Why a change to this pair is held back, or NULL. */
const char *hook_paths_reason(const struct strlist *paths, const struct pair *pair);
