/* The holder runs a detached command in place of its caller. It is an ordinary client of the
 * session daemon, which sends it a socket for each follower: a process that has attached. */
#pragma once

#include "session/session.h"
#include "session/transcript.h"
#include "util/signals.h"

#include <sys/queue.h>

/* Besides these, a follower is sent each enum entry_kind. */
enum follower_message {
    /* To a follower, last: its struct transcript_cursor, and a memfd from transcript_pack(). */
    FOLLOWER_ENDED = ENTRY_KINDS,
    FOLLOWER_INPUT, /* from a follower, like the next two: keys */
    FOLLOWER_SIZE,  /* struct winsize */
    FOLLOWER_CANCEL,
};

struct holder {
    struct session *session;
    struct job *job; /* NULL once it is done */
    bool has_started, is_cancelled;
    struct result result;

    struct transcript transcript;
    LIST_HEAD(, follower) followers;
    struct signals signals;
};

/* Makes the session's next call a detached one, and fills in the observer of `spec`. The caller
 * then sets `job`, and steps the loop until that is NULL. */
int holder_open(struct holder *holder, struct session *session, struct job_spec *spec,
                struct error *error);
/* Leaves the transcript and the result with the session daemon and the followers. */
void holder_close(struct holder *holder);
