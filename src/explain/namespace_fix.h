#pragma once

#include "plan/host.h"
#include "util/error.h"

/* Adds to an error from setting namespaces up what makes this host refuse them, and the fix. */
void explain_namespace_refusal(const struct host *host, struct error *error);
/* Likewise for any other step of set-up, if it failed because the kernel is only an imitation. */
void explain_missing_call(const struct host *host, struct error *error);
