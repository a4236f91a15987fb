/* What console.c and console_signals.c share. */
#pragma once

#include "cli/descriptors.h"
#include "cli/tty_hint.h"
#include "util/async_writer.h"
#include "util/signals.h"

struct console {
    const struct invocation *invocation;
    bool is_interactive, is_abandoned;
    struct job *job; /* NULL once it is done */
    struct async_writer writers[2];
    struct descriptors descriptors;
    struct watch stop_pipe; /* see sandbox/job_control.h */
    int stop_pipe_theirs;
    struct tty_hint tty_hint;
    struct signals signals;
    struct result result;
};

/* These return -1 with errno. */
int console_watch_signals(struct console *console, struct loop *loop);
/* Makes an interactive run stop when its command does. */
int console_watch_stops(struct console *console, struct loop *loop, struct job_spec *spec);
