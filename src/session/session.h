/* A session is where a process's commands run: a live sandbox of its own (local), or a named one
 * that it has joined (remote). Either way the jobs belong to this process. The sandbox's owner only
 * accepts or refuses each call, and hands out a keeper. */
#pragma once

#include "job/job.h"
#include "policy/invocation.h"
#include "util/error.h"

#include <stdbool.h>

#define AGENT_MAX_LENGTH 255
#define COMMAND_MAX_LENGTH 2047

/* These three are plain data, so that they can be sent over the control socket. */
struct run_request {
    bool needs_keeper, is_detached, can_ask;
    char agent[AGENT_MAX_LENGTH + 1], tool[129], command[COMMAND_MAX_LENGTH + 1];
};

struct run_reply {
    uint64_t call; /* its number, from 1; 0 for a refusal, which the rest explains */
    enum run_status status;
    struct error error;
};

struct outcome {
    uint64_t call;
    enum run_status status;
    int exit_code;
};

/* An agent is named by a path such as "lead/tester". The empty path is the root of the tree. */
int agent_check(const char *path, struct error *error);
/* Whether `owner` is `viewer` or one of its descendants. */
bool agent_sees(const char *viewer, const char *owner);

struct session;

struct session_methods {
    /* Fills in `reply`, and *keeper if the request is accepted and needs one. */
    void (*begin_call)(struct session *session, const struct run_request *request,
                       struct run_reply *reply, int *keeper);
    void (*end_call)(struct session *session, const struct outcome *outcome);
    /* Collects the denials and any stop notice that belong in this result. May be NULL. */
    void (*sync_events)(struct session *session, const struct result *result);
    /* Adds a socket (an int) to `sockets` for each other MCP server that this agent may query, or
     * -1 for one that is stopped. May be NULL. */
    int (*connect_to_peers)(struct session *session, struct buffer *sockets, struct error *error);
    /* Closing takes two steps, between which the jobs end. Only the second is required. */
    void (*prepare_close)(struct session *session, const char *reason);
    void (*close)(struct session *session);
};

struct session {
    const struct session_methods *methods;
    struct loop *loop;
    const struct policy *policy;        /* the sandbox's own */
    const struct policy *parent_policy; /* the same, as this process's flags narrow it */
    const struct sandbox_info *info;
    const char *agent;
    const char *ended;  /* why it takes no more commands; NULL while it does */
    uint64_t last_call; /* the number of the latest one, or 0 if that was refused */

    /* Set by an MCP server, and called when another one queries it. Takes over `socket`. */
    void (*on_peer_query)(void *owner, int socket, const char *agent);
    /* Set by the holder of a detached command. Takes over `socket`. */
    void (*on_follower)(void *owner, int socket);
    void *owner;

    /* What the sandbox was started in, for a fresh one like it. NULL means this process's. */
    const char *directory;
    char **environment;
    struct pending_call *pending_calls;
    uint64_t narrowings; /* how often the sandbox's rules have become narrower */
};

/* Starts the invocation's own sandbox, or returns NULL with the reason in `failure`. */
struct session *session_create(struct loop *loop, const struct invocation *invocation,
                               struct result *failure);
/* Joins the sandbox that --in names, under its policy as the invocation narrows it. */
struct session *session_join(struct loop *loop, const struct invocation *invocation,
                             struct result *failure);

/* Runs a command under spec->policy, unless the sandbox refuses it. A policy that the live sandbox
 * cannot enforce runs in a fresh one. `tool` is for the audit log, and may be NULL. */
struct job *session_run(struct session *session, const struct job_spec *spec, const char *tool);
/* The command as one line of bounded length, with secrets masked. */
char *session_describe(const struct session *session, char *const *argv);
/* Cancels the jobs that still run, steps the loop until they are done, and frees the session. */
void session_close(struct session *session, const char *reason);

/* For session_local.c and session_remote.c: these pass the sandbox's events on to every job. */
void session_add_denial(struct session *session, enum denial_kind kind, const char *what,
                        const char *hint);
void session_hold_deadlines(struct session *session, bool hold);
void session_cancel_jobs(struct session *session);
/* A fresh sandbox has a copy of the rules, which no revocation reaches. So it is ended. */
void session_note_narrowing(struct session *session);
