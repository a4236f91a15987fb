/* Brings the host's content into the mirror of a cache. */
#pragma once

#include "plan/caches.h"

/* `top` is the directory of all mirrors. Returns -1 if something is still missing. */
int mirror_fill(const char *top, const struct mirror *mirror);
