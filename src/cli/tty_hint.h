/* Tells a person at a terminal, once, that the command seems to need --tty. */
#pragma once

#include "job/job.h"
#include "policy/invocation.h"

/* All zeroes is a hint that is never given. */
struct tty_hint {
    struct loop *loop; /* NULL once there is nothing more to say */
    struct timer timer;
    uint64_t interval_ms;
    const struct job *job;
    bool shows_output;
    struct buffer tail; /* the end of the output so far */
};

void tty_hint_start(struct tty_hint *hint, const struct invocation *invocation, struct loop *loop,
                    const struct job *job);
void tty_hint_note_output(struct tty_hint *hint, const char *bytes, size_t length);
/* When the job has ended. */
void tty_hint_finish(struct tty_hint *hint, const struct result *result);
