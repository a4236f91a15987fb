/* Lets a make in the sandbox act as a sub-make of the one that called sbxrun. */
#pragma once

#include "job/job.h"

/* Adds make's variables to the spec's `set_env`, which must be the caller's to change. Returns
 * whether there is a jobserver, whose `ends` must then be passed on under their own numbers. */
bool jobserver_pass_on(struct job_spec *spec, int result_fd, int ends[2]);
