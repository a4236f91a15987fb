/* Which changes --apply holds back, because the host's git would later run them. */
#pragma once

#include "workspace/walk.h"

/* What a directory is to git. */
enum git_place {
    PLACE_ORDINARY,
    PLACE_GIT_TOP,
    PLACE_GIT_PRIMED, /* a top in the layer only, over a real directory with config or hooks */
    PLACE_GIT_INSIDE,
    PLACE_HOOKS,
};

/* `around` is the place of the pair's parent. */
enum git_place hold_place(const struct pair *pair, enum git_place around);
/* Why a change to this pair is held back, or NULL. */
const char *hold_reason(const struct pair *pair, enum git_place around);
