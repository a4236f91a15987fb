/* The session daemon's list of detached commands. While one runs, its holder has its output, and
 * the daemon only introduces followers. Afterwards the daemon keeps the packed transcript. */
#include "session/daemon_private.h"

#include "json.h"
#include "session/holder.h"
#include "util/io.h"
#include "util/memory.h"

#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define MAX_ENDED 64
#define MAX_ENDED_BYTES (64U << 20)
#define HOLDER_EXIT_TIMEOUT_MS 3000

struct detached {
    TAILQ_ENTRY(detached) link;
    uint64_t id; /* the call's number; 0 until it is accepted and listed */
    char *agent, *command;
    bool tty;
    struct timestamp started_at;
    uint64_t started_ms, ended_ms;
    struct outcome outcome; /* once `ended_ms` is set */

    struct client *holder; /* NULL once it has handed over or gone */
    int holder_process;
    int transcript; /* -1 until then, and for good if it was killed */
    uint64_t bytes;
};

static void detached_free(struct session_daemon *daemon, struct detached *detached)
{
    if (detached->id)
        TAILQ_REMOVE(&daemon->detached, detached, link);
    if (detached->holder)
        detached->holder->detached = NULL;
    close_fd(&detached->holder_process);
    close_fd(&detached->transcript);
    free(detached->agent);
    free(detached->command);
    free(detached);
}

int detached_announce(struct client *holder, struct message *message)
{
    bool tty;
    if (holder->detached || holder->running || !message_body(message, &tty, sizeof tty))
        return -1;
    holder->detached = allocate(sizeof *holder->detached);
    *holder->detached = (struct detached){.tty = tty,
                                          .holder = holder,
                                          .holder_process = take_fd(&message->fds[0]),
                                          .transcript = -1};
    return 0;
}

void detached_begin(struct client *holder, const struct run_request *request, uint64_t call)
{
    struct detached *detached = holder->detached;
    if (!detached || detached->id || !call)
        return;
    detached->id = call;
    detached->agent = copy_string(request->agent);
    detached->command = copy_string(request->command);
    detached->started_at = timestamp_now();
    detached->started_ms = now_ms();
    TAILQ_INSERT_TAIL(&holder->daemon->detached, detached, link);
}

void detached_end(struct client *holder, const struct outcome *outcome)
{
    if (!holder->detached || holder->detached->ended_ms)
        return;
    holder->detached->outcome = *outcome;
    holder->detached->ended_ms = now_ms();
}

/* Forgets the commands that ended first. The last to end always stays, whatever its size. */
static void trim(struct session_daemon *daemon)
{
    for (;;) {
        struct detached *at, *first = NULL;
        uint64_t count = 0, bytes = 0;
        TAILQ_FOREACH (at, &daemon->detached, link) {
            if (at->holder)
                continue;
            count++;
            bytes += at->bytes;
            if (!first || at->ended_ms < first->ended_ms)
                first = at;
        }
        if (count <= 1 || (count <= MAX_ENDED && bytes <= MAX_ENDED_BYTES))
            return;
        detached_free(daemon, first);
    }
}

void detached_drop_holder(struct client *holder)
{
    struct detached *detached = holder->detached;
    if (!detached)
        return;
    detached_end(holder, &(struct outcome){detached->id, STATUS_CANCELLED, 128 + SIGKILL});
    holder->detached = NULL;
    detached->holder = NULL;
    close_fd(&detached->holder_process);
    if (detached->id)
        trim(holder->daemon);
    else
        detached_free(holder->daemon, detached);
}

int detached_keep(struct client *holder, struct message *message)
{
    struct stat status;
    struct outcome outcome;
    if (!holder->detached || !message_body(message, &outcome, sizeof outcome) ||
        fstat(message->fds[0], &status) < 0)
        return -1;
    /* It can have changed since the command ended, if the last output could not be delivered. */
    detached_end(holder, &outcome);
    holder->detached->outcome = outcome;
    holder->detached->transcript = take_fd(&message->fds[0]);
    holder->detached->bytes = (uint64_t)status.st_size;
    detached_drop_holder(holder);
    return 0;
}

static void put_entry(struct buffer *out, const struct detached *detached, enum live_state state)
{
    const char *unfinished = state == LIVE_PAUSED ? "paused" : "running";
    json_begin_object(out, NULL);
    json_put_int(out, "id", (int64_t)detached->id);
    json_put_string(out, "status",
                    detached->ended_ms ? status_name(detached->outcome.status) : unfinished);
    if (detached->ended_ms)
        json_put_int(out, "exit_code", detached->outcome.exit_code);
    else
        json_put_string(out, "exit_code", NULL);
    json_put_string(out, "command", detached->command);
    json_put_string(out, "agent", *detached->agent ? detached->agent : NULL);
    json_put_bool(out, "tty", detached->tty);
    json_put_string(out, "started_at", detached->started_at.text);
    json_put_int(out, "duration_ms",
                 (int64_t)((detached->ended_ms ?: now_ms()) - detached->started_ms));
    json_end_object(out);
}

/* A command that the agent may not see appears not to exist. */
static struct detached *find(const struct session_daemon *daemon,
                             const struct detached_request *request, struct error *error)
{
    struct detached *at;
    TAILQ_FOREACH (at, &daemon->detached, link)
        if (at->id == request->id && agent_sees(request->agent, at->agent))
            return at;
    fail(error,
         "no detached command has the ID %" PRIu64 " (see --in %s --list; of those that have "
         "ended, the last %d are kept)",
         request->id, daemon->live.name, MAX_ENDED);
    return NULL;
}

static bool read_request(const struct message *message, struct detached_request *request)
{
    return message_body(message, request, sizeof *request) &&
           memchr(request->agent, '\0', sizeof request->agent);
}

int detached_list(struct client *client, const struct message *message)
{
    const struct session_daemon *daemon = client->daemon;
    struct detached_request request;
    struct detached *at;
    struct error error;
    AUTO_BUFFER struct buffer json = {0};
    if (!read_request(message, &request))
        return -1;
    if (request.id) {
        if (!(at = find(daemon, &request, &error)))
            return client_refuse(client, &error);
        put_entry(&json, at, daemon->live.state);
        return client_send_json(client, &json);
    }
    json_begin_array(&json, NULL);
    TAILQ_FOREACH (at, &daemon->detached, link)
        if (agent_sees(request.agent, at->agent))
            put_entry(&json, at, daemon->live.state);
    json_end_array(&json);
    return client_send_json(client, &json);
}

static int check_purpose(const struct detached *detached, const struct detached_request *request,
                         struct error *error)
{
    if (request->purpose != PURPOSE_FOLLOW && strcmp(request->agent, detached->agent) != 0)
        return fail(error,
                    "command %" PRIu64 " belongs to the agent %s, and others may only read it (add "
                    "--agent %s)",
                    detached->id, detached->agent, detached->agent);
    if (request->purpose == PURPOSE_TYPE && !detached->tty)
        return fail(error,
                    "command %" PRIu64 " was started without --tty (attach with --stream instead)",
                    detached->id);
    return 0;
}

/* What cannot be recorded is refused, except for ending a command. */
static int record(const struct live *live, const struct detached_request *request,
                  struct error *error)
{
    AUTO_BUFFER struct buffer members = {0};
    json_put_int(&members, "call", (int64_t)request->id);
    json_put_string(&members, "agent", *request->agent ? request->agent : NULL);
    if (request->purpose == PURPOSE_CANCEL) {
        (void)audit_write(&live->audit, "cancel", &members, error);
        return 0;
    }
    json_put_bool(&members, "tty", request->purpose == PURPOSE_TYPE);
    return audit_write(&live->audit, "attach", &members, error);
}

/* Returns the follower's socket. Where nothing was kept, that is closed at the other end. */
static int connect_follower(const struct detached *detached, struct error *error)
{
    static const struct transcript_cursor beginning;
    int ends[2];
    if (message_pair(ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int near = ends[0], far = ends[1];
    int status = set_nonblocking(far);
    if (status == 0 && detached->holder)
        status = message_send(detached->holder->watch.fd, CONTROL_FOLLOWER, NULL, 0, &far, 1);
    else if (status == 0 && detached->transcript >= 0)
        status = message_send(far, FOLLOWER_ENDED, &beginning, sizeof beginning,
                              &detached->transcript, 1);
    return status < 0 ? fail_errno(error, "cannot reach command %" PRIu64, detached->id)
                      : take_fd(&near);
}

int detached_attach(struct client *client, const struct message *message)
{
    struct detached_request request;
    struct error error;
    if (!read_request(message, &request))
        return -1;
    const struct detached *detached = find(client->daemon, &request, &error);
    if (!detached || check_purpose(detached, &request, &error) < 0 ||
        record(&client->daemon->live, &request, &error) < 0)
        return client_refuse(client, &error);
    AUTO_CLOSE int socket = connect_follower(detached, &error);
    if (socket < 0)
        return client_refuse(client, &error);
    client_send(client, CONTROL_ATTACHED, NULL, 0, socket);
    return 0;
}

void detached_close(struct session_daemon *daemon)
{
    uint64_t deadline_ms = now_ms() + HOLDER_EXIT_TIMEOUT_MS;
    for (struct detached *at = TAILQ_FIRST(&daemon->detached), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        uint64_t now = now_ms();
        if (at->holder_process >= 0 && now < deadline_ms)
            (void)poll(&(struct pollfd){at->holder_process, POLLIN, 0}, 1,
                       (int)(deadline_ms - now));
        detached_free(daemon, at);
    }
}
