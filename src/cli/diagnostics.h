/* What sbxrun says on standard error when standard output is not its own. */
#pragma once

#include "job/result.h"
#include "policy/invocation.h"

/* Prints one line, with control characters escaped. */
void diagnostics_print_line(const char *lead, const char *text);
/* Ends a line that the command has left unfinished. */
void diagnostics_end_line(void);
/* Prints those that are known before the command starts. They are not printed again. */
void diagnostics_print_early(const struct invocation *invocation, const struct strlist *warnings);
/* Prints a result's denials, warnings, changes and error. */
void diagnostics_print(const struct invocation *invocation, const struct result *result);
