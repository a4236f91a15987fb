/* Shows a person that the shell in front of them is confined. */
#pragma once

#include "job/job.h"

/* For an interactive run. Adds to the spec's `set_env`, which must be the caller's to change.
 * Returns whether the command is a shell that will prompt. */
bool shell_prompt_mark(struct job_spec *spec);
