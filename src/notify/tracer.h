/* The keeper as the command's tracer, where it can have no seccomp listener. */
#pragma once

#include "notify/handlers.h"

/* _Fork(), but the child and all its descendants are traced before they run. */
pid_t tracer_fork(void);
/* For each stop that wait() reports. It answers a trapped call, and lets the thread go on. */
void tracer_on_stop(const struct notifier *notifier, pid_t thread, int wait_status);
