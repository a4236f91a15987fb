/* openat2() for where there is none. */
#pragma once

#include <sys/types.h>

/* `resolve` has RESOLVE_NO_SYMLINKS, perhaps with RESOLVE_BENEATH, or RESOLVE_NO_MAGICLINKS alone.
 * With RESOLVE_BENEATH every ".." fails, even one that would stay beneath `directory`. */
int open_by_walking(int directory, const char *path, int flags, mode_t mode, unsigned resolve);
