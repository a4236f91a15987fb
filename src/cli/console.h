/* Connects one job to the caller's own standard streams, terminal and signals, and reports it in
 * the output mode that was asked for. */
#pragma once

#include "job/job.h"
#include "policy/invocation.h"

struct console_hooks {
    /* Starts the job. NULL means a fresh sandbox. */
    struct job *(*start)(void *context, struct loop *loop, const struct job_spec *spec);
    /* May add to the result before it is reported. May be NULL. */
    void (*amend)(void *context, struct result *result);
    void *context;
};

/* Fills in what the invocation says of `spec` (the terminal, merging, the observer), runs it on
 * `loop` and returns the exit status. The caller sets the command, the policy and the input. */
int console_run(const struct invocation *invocation, struct loop *loop, struct job_spec *spec,
                const struct console_hooks *hooks);
/* Whether the run is interactive: --tty, with a keyboard, and a terminal on standard output. */
bool console_is_interactive(const struct invocation *invocation);
