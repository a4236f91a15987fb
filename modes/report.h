/* Delivers a result where the invocation wants it. Both return the exit status. */
#pragma once

#include "policy/invocation.h"
#include "run/result.h"

int report_result(const struct invocation *invocation, const struct result *result);
/* For a failure before anything ran. */
int report_failure(const struct invocation *invocation, enum run_status status, const char *reason);
/* Prints compact JSON as one line, or indented on a terminal. Returns -1 with errno. */
int report_json(const struct buffer *json);
