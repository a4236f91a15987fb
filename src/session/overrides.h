/* How one command's policy may vary from that of the live sandbox it runs in. The files, network,
 * filters and limits were fixed at the start; time limits, an output cap and variables were not. */
#pragma once

#include "job/job.h"

/* Returns the flag, less its dashes, of a difference that the sandbox cannot enforce; or NULL. */
const char *overrides_unenforceable(const struct policy *sandbox, const struct policy *command);
/* The variables that spec->policy adds to the sandbox's, and then spec->set_env. */
struct strlist overrides_environment(const struct policy *sandbox, const struct job_spec *spec);
