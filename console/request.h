/* Turns --lang and --call into a job, for a fresh sandbox or a named one. */
#pragma once

#include "policy/invocation.h"
#include "run/tool.h"
#include "snippet/snippet.h"

/* Takes the code from --code, --code-file or standard input into `code`, which the spec borrows.
 * Standard input is the program's unless the code came on it. spec->policy must be set. */
int snippet_from_invocation(struct snippet *snippet, struct job_spec *spec,
                            const struct invocation *invocation, struct buffer *code,
                            struct error *error);
/* Takes the arguments from standard input into `arguments`, which the spec borrows. */
int tool_from_input(const struct tool *tool, struct job_spec *spec, struct buffer *arguments,
                    struct error *error);
