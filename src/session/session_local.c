/* The session of an MCP server that owns its sandbox. */
#include "session/live.h"
#include "session/session.h"
#include "util/memory.h"

#include <stdio.h>

struct local_session {
    struct session session;
    struct live live;
};

static struct live *live_of(struct session *session)
{
    return &((struct local_session *)session)->live;
}

static void begin_call(struct session *session, const struct run_request *request,
                       struct run_reply *reply, int *keeper)
{
    live_begin_call(live_of(session), session, request, reply, keeper);
}

static void end_call(struct session *session, const struct outcome *outcome)
{
    live_end_call(live_of(session), outcome);
}

static void sync_events(struct session *session, const struct result *result)
{
    (void)result;
    runner_drain_denials(live_of(session)->runner);
}

static void prepare_close(struct session *session, const char *reason)
{
    AUTO_STRLIST struct strlist warnings = {0};
    live_end(live_of(session), reason);
    live_deactivate(live_of(session), &warnings);
    STRLIST_EACH (warning, &warnings)
        fprintf(stderr, "sbxrun: %s\n", warning);
}

static void close_session(struct session *session)
{
    live_close(live_of(session));
    live_free(live_of(session));
    free(session);
}

static void on_denial(void *owner, enum denial_kind kind, const char *what, const char *hint)
{
    session_add_denial(owner, kind, what, hint);
}

static void on_ending(void *owner)
{
    struct local_session *local = owner;
    local->session.ended = local->live.ending;
}

struct session *session_create(struct loop *loop, const struct invocation *invocation,
                               struct result *failure)
{
    static const struct session_methods methods = {begin_call, end_call,      sync_events,
                                                   NULL,       prepare_close, close_session};
    static const struct live_observer observer = {on_denial, on_ending, NULL};
    struct local_session *local = allocate(sizeof *local);
    local->session = (struct session){.methods = &methods,
                                      .loop = loop,
                                      .policy = &local->live.current_policy,
                                      .parent_policy = &local->live.current_policy,
                                      .agent = invocation->agent ? invocation->agent : ""};
    live_init(&local->live, loop, invocation, &observer, local);
    if (live_open(&local->live, failure) < 0 || live_activate(&local->live, failure) < 0) {
        session_close(&local->session, "failed");
        return NULL;
    }
    STRLIST_EACH (warning, &local->live.warnings)
        fprintf(stderr, "sbxrun: %s\n", warning);
    local->session.info = runner_sandbox_info(local->live.runner);
    return &local->session;
}
