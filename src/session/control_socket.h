/* The control socket of a named sandbox, and its messages. */
#pragma once

#include "job/result.h"
#include "session/session.h"
#include "util/buffer.h"
#include "util/message.h"
#include "util/strlist.h"

#define SANDBOX_NAME_MAX_LENGTH 64

/* A session daemon can outlive the binary that started it. The first group never changes its
 * numbers or forms, so that any sbxrun can list and stop it; the rest are for its own version. */
enum control_type {
    CONTROL_HELLO = 1, /* daemon, on connection: the session state, in a memfd */
    CONTROL_QUERY,     /* client: these four are answered with STATUS or FAILED */
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_STOP,
    CONTROL_STATUS, /* daemon: a JSON object, in a memfd */
    CONTROL_FAILED, /* daemon: the reason, as text */

    CONTROL_INVALID,     /* daemon, to its starter: as FAILED, but the policy is to blame */
    CONTROL_RUN_REQUEST, /* client: struct run_request */
    CONTROL_RUN_REPLY,   /* daemon: struct run_reply, and the keeper's socket */
    CONTROL_OUTCOME,     /* client: struct outcome */
    CONTROL_REGISTER,    /* client: it is an MCP server, with this agent's path */
    CONTROL_LIST_PEERS,  /* client: gets a PEER for each server it may query, then PEERS_END */
    CONTROL_PEER,        /* daemon: a socket to that server, unless it is stopped */
    CONTROL_PEERS_END,
    CONTROL_SYNC, /* client: echoed after the denials that the proxy has reported */

    CONTROL_HOLD,       /* holder, before its RUN_REQUEST: whether it has a terminal; its pidfd */
    CONTROL_TRANSCRIPT, /* holder, last: the final struct outcome; transcript_pack()'s memfd */
    CONTROL_LIST_DETACHED, /* client: struct detached_request; answered with STATUS or FAILED */
    CONTROL_ATTACH,        /* client: the same; answered with ATTACHED or FAILED */
    CONTROL_ATTACHED,      /* daemon: a follower's socket; see holder.h */

    /* The session daemon sends these at any time. */
    CONTROL_PEER_QUERY, /* the other end of a PEER's socket, and the asking agent's path */
    CONTROL_DENIAL,     /* struct denial_notice */
    CONTROL_FOLLOWER,   /* to a holder: the other end of a follower's socket */
    CONTROL_PAUSED,
    CONTROL_RESUMED,
    CONTROL_STOPPING,
    CONTROL_NEW_STATE, /* the session state, after a change of the rules; whether one was revoked */
    CONTROL_QUESTION,  /* struct destination, and the socket of job/asker.h */

    /* client: whether it grants; a memfd from rule_change_code(). Answered with STATUS or INVALID.
     */
    CONTROL_CHANGE_RULES,
};

struct detached_request {
    uint64_t id; /* 0 lists them all */
    enum { PURPOSE_FOLLOW, PURPOSE_TYPE, PURPOSE_CANCEL } purpose;
    char agent[AGENT_MAX_LENGTH + 1];
};

struct denial_notice {
    enum denial_kind kind;
    char what[512], hint[1024];
};

/* A session daemon's claim to its name. */
struct name_claim {
    int directory, socket;
    const char *name;
    ino_t inode;
};

int control_check_name(const char *name, struct error *error);
/* Call control_close() whether or not this succeeds. */
int control_listen(struct name_claim *claim, const char *name, struct error *error);
/* Whether the name still leads to this session daemon. */
bool control_is_bound(const struct name_claim *claim);
void control_close(struct name_claim *claim);

/* Returns a socket to the session daemon. Where there is none, error->code is ENOENT, and what a
 * dead one left has been removed. */
int control_connect(const char *name, struct error *error);
/* Waits for a message of this type. If the session daemon refuses instead, `message` is the
 * refusal. */
int control_await(int socket, struct message *message, uint32_t type, struct error *error);
/* Sorted. Some may be dead. */
int control_names(struct strlist *names, struct error *error);
