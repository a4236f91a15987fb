/* The session of a process that has joined a named sandbox. It is the control socket's client. */
#include "session/session_remote.h"

#include "job/asker.h"
#include "plan/narrow.h"
#include "plan/rule_change.h"
#include "session/overrides.h"
#include "session/session_state.h"
#include "util/io.h"
#include "util/memory.h"

#include <string.h>
#include <sys/socket.h>

/* The daemon may have been stopped by a signal. */
#define SYNC_TIMEOUT_MS 10000

struct remote_session {
    struct session session;
    const char *name;
    struct watch control_socket;
    struct session_state state;
    struct policy narrowed;
    size_t pending_syncs;
};

static void disconnect(struct remote_session *remote, const char *reason)
{
    watch_close(&remote->control_socket);
    if (remote->session.ended)
        return;
    remote->session.ended = reason;
    session_cancel_jobs(&remote->session);
}

static void use_environment(struct remote_session *remote)
{
    static char *no_variables[] = {NULL};
    const struct strlist *environment = &remote->state.environment;
    remote->session.environment = environment->count ? environment->items : no_variables;
}

static void swap_lists(struct strlist *a, struct strlist *b)
{
    struct strlist first = *a;
    *a = *b;
    *b = first;
}

static void take_new_state(struct remote_session *remote, const struct message *message)
{
    AUTO_BUFFER struct buffer text = {0};
    struct session_state state = {0};
    if (memfd_text_read(message->fds[0], &text) < 0 || session_state_read(&state, &text) < 0) {
        disconnect(remote, "failed");
    } else {
        policy_replace_rules(&remote->state.policy, &state.policy);
        policy_replace_rules(&remote->narrowed, &state.policy);
        swap_lists(&remote->state.info.environment, &state.info.environment);
        swap_lists(&remote->state.environment, &state.environment);
        use_environment(remote);
    }
    session_state_free(&state);
    if (message->body[0])
        session_note_narrowing(&remote->session);
}

/* Handles a message that the daemon sends unasked. Returns false for a reply. */
static bool handle_notice(struct remote_session *remote, struct message *message)
{
    struct session *session = &remote->session;
    struct denial_notice denial;
    struct destination destination;
    switch (message->type) {
    case CONTROL_NEW_STATE:
        take_new_state(remote, message);
        return true;
    case CONTROL_QUESTION:
        if (message_body(message, &destination, sizeof destination) && message->fds[0] >= 0)
            question_deliver(&destination, take_fd(&message->fds[0]));
        return true;
    case CONTROL_DENIAL:
        if (message_body(message, &denial, sizeof denial))
            session_add_denial(session, denial.kind, denial.what, denial.hint);
        return true;
    case CONTROL_PAUSED:
    case CONTROL_RESUMED:
        session_hold_deadlines(session, message->type == CONTROL_PAUSED);
        return true;
    case CONTROL_PEER_QUERY:
        if (session->on_peer_query && message->fds[0] >= 0)
            session->on_peer_query(session->owner, take_fd(&message->fds[0]), message->body);
        return true;
    case CONTROL_FOLLOWER:
        if (session->on_follower && message->fds[0] >= 0)
            session->on_follower(session->owner, take_fd(&message->fds[0]));
        return true;
    case CONTROL_SYNC:
        remote->pending_syncs--;
        return true;
    case CONTROL_STOPPING:
        disconnect(remote, "requested");
        return true;
    default:
        return false;
    }
}

static void on_message(void *owner, short events)
{
    (void)events;
    struct remote_session *remote = owner;
    for (int got = 1; got > 0 && remote->control_socket.loop;) {
        AUTO_MESSAGE struct message message;
        got = message_receive(remote->control_socket.fd, &message, MSG_DONTWAIT);
        if (got > 0)
            handle_notice(remote, &message);
        else if (got == 0)
            disconnect(remote, "failed");
    }
}

/* The daemon never blocks on a client, so this wait does not hold up the loop for long. */
int session_await(struct session *session, struct message *message, struct error *error)
{
    struct remote_session *remote = (struct remote_session *)session;
    memset(message->fds, -1, sizeof message->fds);
    while (remote->control_socket.loop) {
        int got = message_receive(remote->control_socket.fd, message, 0);
        if (got < 0)
            return fail_errno(error, "no answer from sandbox %s", remote->name);
        if (got == 0)
            disconnect(remote, "failed");
        else if (message->type == CONTROL_FAILED)
            return fail(error, "sandbox %s: %s", remote->name, message->body);
        else if (!handle_notice(remote, message))
            return 0;
        message_close_fds(message);
    }
    return fail(error, "sandbox %s has stopped", remote->name);
}

int session_await_json(struct session *session, struct buffer *json, struct error *error)
{
    AUTO_MESSAGE struct message answer;
    if (session_await(session, &answer, error) < 0)
        return -1;
    if (memfd_text_read(answer.fds[0], json) < 0)
        return fail_errno(error, "cannot read the sandbox's answer");
    return 0;
}

void session_send(struct session *session, uint32_t type, const void *body, size_t length, int fd)
{
    struct remote_session *remote = (struct remote_session *)session;
    if (remote->control_socket.loop &&
        message_send(remote->control_socket.fd, type, body, length, &fd, fd >= 0) < 0)
        disconnect(remote, "failed");
}

void session_sync(struct session *session)
{
    struct remote_session *remote = (struct remote_session *)session;
    remote->pending_syncs++;
    session_send(session, CONTROL_SYNC, NULL, 0, -1);
    while (remote->pending_syncs && remote->control_socket.loop &&
           poll(&(struct pollfd){remote->control_socket.fd, POLLIN, 0}, 1, SYNC_TIMEOUT_MS) > 0)
        on_message(remote, POLLIN);
}

static void begin_call(struct session *session, const struct run_request *request,
                       struct run_reply *reply, int *keeper)
{
    struct remote_session *remote = (struct remote_session *)session;
    struct message message = {0};
    reply->status = STATUS_SETUP_FAILED;
    session_send(session, CONTROL_RUN_REQUEST, request, sizeof *request, -1);
    if (session_await(session, &message, &reply->error) < 0)
        return;
    if (message.type == CONTROL_RUN_REPLY && message_body(&message, reply, sizeof *reply))
        *keeper = take_fd(&message.fds[0]);
    else
        fail(&reply->error, "sandbox %s sent a malformed reply", remote->name);
    message_close_fds(&message);
}

static void end_call(struct session *session, const struct outcome *outcome)
{
    session_send(session, CONTROL_OUTCOME, outcome, sizeof *outcome, -1);
}

/* Denials and a stop come by way of the session daemon, and so can be later than the command's end.
 * Where neither is likely, a call is spared the round trip. */
static void sync_events(struct session *session, const struct result *result)
{
    struct remote_session *remote = (struct remote_session *)session;
    on_message(remote, POLLIN);
    if (!result_succeeded(result) || policy_names_hosts(session->policy) ||
        session->policy->host_port.count)
        session_sync(session);
}

static int connect_to_peers(struct session *session, struct buffer *sockets, struct error *error)
{
    struct message message = {0};
    session_send(session, CONTROL_LIST_PEERS, NULL, 0, -1);
    while (session_await(session, &message, error) == 0) {
        if (message.type != CONTROL_PEER)
            return 0;
        buffer_add(sockets, &message.fds[0], sizeof(int));
    }
    return -1;
}

static void close_session(struct session *session)
{
    struct remote_session *remote = (struct remote_session *)session;
    watch_close(&remote->control_socket);
    session_state_free(&remote->state);
    policy_free(&remote->narrowed);
    free(remote);
}

static int connect_to_daemon(struct remote_session *remote, struct error *error)
{
    int socket = control_connect(remote->name, error);
    if (socket < 0)
        return -1;
    watch_start(&remote->control_socket, remote->session.loop, socket, POLLIN, on_message, remote);
    AUTO_MESSAGE struct message welcome;
    AUTO_BUFFER struct buffer text = {0};
    if (control_await(socket, &welcome, CONTROL_HELLO, error) < 0)
        return -1;
    if (memfd_text_read(welcome.fds[0], &text) < 0)
        return fail_errno(error, "cannot read what sandbox %s sent", remote->name);
    if (session_state_read(&remote->state, &text) < 0)
        return fail(error,
                    "sandbox %s was started by another version of sbxrun (stop it and start it "
                    "again)",
                    remote->name);
    /* Left to its default, the workdir would be taken for the directory of this process. */
    if (!remote->state.policy.workdir)
        remote->state.policy.workdir = copy_string(remote->state.info.workdir);
    return 0;
}

/* Narrowing sees no change in these, though the caller would not get what it asked for. */
static const char *find_ignored_flag(const struct session_state *state, const cJSON *request)
{
    if (json_get(request, "workdir") && !state->info.workdir)
        return "workdir";
    JSON_EACH (item, json_get(request, "secret")) {
        const char *name = json_text(item) ?: "", *ours = getenv(name);
        const char *theirs = strlist_get(&state->info.environment, name);
        if (ours && theirs && strcmp(ours, theirs) != 0)
            return "secret";
    }
    return NULL;
}

static int narrow(struct remote_session *remote, const char *overrides, struct error *error)
{
    if (strcmp(overrides, "{}") == 0)
        return 0;
    AUTO_JSON cJSON *request = json_parse(overrides, strlen(overrides), error);
    /* A preset's timeout is only a default, which the same user could have changed at --start. */
    struct policy parent_policy = remote->state.policy;
    if (!parent_policy.timeout_given && json_get(request, "timeout"))
        parent_policy.timeout_ms = UNLIMITED;
    if (!request || policy_narrow(&remote->narrowed, &parent_policy, request, "", error) < 0)
        return fail_context(error, "sandbox %s", remote->name);
    const char *flag = overrides_unenforceable(&parent_policy, &remote->narrowed)
                           ?: find_ignored_flag(&remote->state, request);
    if (flag)
        return fail(error,
                    "--%s cannot be changed in a sandbox that is running (give it to --start; "
                    "--in takes --timeout, --kill-after, --cpu-time, --max-output and --env)",
                    flag);
    remote->session.parent_policy = &remote->narrowed;
    return 0;
}

static struct session *fail_to_join(struct remote_session *remote, enum run_status status,
                                    const struct error *error, struct result *failure)
{
    result_fail(failure, status, "%s", error->text);
    close_session(&remote->session);
    return NULL;
}

struct session *session_join(struct loop *loop, const struct invocation *invocation,
                             struct result *failure)
{
    static const struct session_methods methods = {begin_call,       end_call, sync_events,
                                                   connect_to_peers, NULL,     close_session};
    struct error error;
    struct remote_session *remote = allocate(sizeof *remote);
    struct session *session = &remote->session;
    remote->name = invocation->in;
    *session = (struct session){.methods = &methods,
                                .loop = loop,
                                .policy = &remote->state.policy,
                                .parent_policy = &remote->state.policy,
                                .info = &remote->state.info,
                                .agent = invocation->agent ? invocation->agent : ""};
    if (control_check_name(remote->name, &error) < 0 ||
        (invocation->agent && agent_check(invocation->agent, &error) < 0))
        return fail_to_join(remote, STATUS_INVALID_POLICY, &error, failure);
    if (connect_to_daemon(remote, &error) < 0)
        return fail_to_join(remote, STATUS_SETUP_FAILED, &error, failure);
    if (narrow(remote, invocation->overrides, &error) < 0)
        return fail_to_join(remote, STATUS_INVALID_POLICY, &error, failure);
    session->directory = remote->state.directory;
    use_environment(remote);
    if (invocation->mode == MODE_MCP)
        session_send(session, CONTROL_REGISTER, session->agent, strlen(session->agent), -1);
    return session;
}
