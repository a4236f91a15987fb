/* The modes, one file each. Every one returns the process's exit status. */
#pragma once

#include "policy/invocation.h"

int mode_run(const struct invocation *invocation);
int mode_check(const struct invocation *invocation);
