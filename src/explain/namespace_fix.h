#pragma once

#include "plan/host.h"
#include "util/error.h"

/* Adds to an error from setting namespaces up what makes this host refuse them, and the fix. */
void explain_namespace_refusal(const struct host *host, struct error *error);
