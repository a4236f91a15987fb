/* For a keeper that traces its command (notify/tracer.h), where a wait() can bring a call. */
#pragma once

#include "sandbox/keeper.h"

/* False while the job has no room for a denial. keeper_resume_reaping() then raises SIGCHLD. */
bool keeper_may_reap(const struct keeper *keeper);
void keeper_resume_reaping(const struct keeper *keeper);
/* Deals with a status that is a traced thread's stop, and says whether it was one. */
bool keeper_takes_stop(const struct keeper *keeper, pid_t thread, int wait_status);
