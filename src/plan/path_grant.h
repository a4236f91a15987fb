/* Whether --grant can add a path to a sandbox that is running. */
#pragma once

#include "plan/plan.h"

/* Sets `*entry` to the one mount that the path needs. It borrows `path`. */
int plan_path_grant(const struct plan *plan, const char *path, bool writable, struct mount *entry,
                    struct error *error);
