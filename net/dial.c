/* The one way to an origin: check the name, resolve it, check the addresses, connect to those. */
#include "net/session.h"

#include "base/io.h"
#include "base/memory.h"
#include "base/message.h"

#include <errno.h>
#include <string.h>

/* While other addresses wait their turn, and for a name that an upstream proxy may know better. */
#define SHORT_PATIENCE_MS 3000

static phase try_next_address;

enum step dial_fail(struct session *session, enum dial_outcome outcome, const char *reason)
{
    AUTO_FREE char *text =
        format_string("%s: %s", destination_format(&session->destination).text, reason);
    peer_close(&session->origin);
    session->dial.awaited = NULL;
    return session->dial.done(session, outcome, text);
}

/* The client is told the hint only if it follows from the policy alone: another would give away an
 * address on the host's network. */
static enum step deny(struct session *session, const struct refusal *refusal, bool tell_hint)
{
    session->proxy->refused(refusal);
    AUTO_FREE char *reason = format_string(
        "blocked by the sandbox (%s)", tell_hint ? refusal->hint : "its address is not allowed");
    return dial_fail(session, DIAL_DENIED, reason);
}

static void report_use(const struct session *session)
{
    const struct dial *dial = &session->dial;
    struct destination reached = {.address = dial->addresses[dial->tried - 1], .port = dial->port};
    if (!session->proxy->used || session->inward)
        return;
    session->proxy->used(&session->destination);
    if (!dial->upstream && !address_is_public(&reached.address))
        session->proxy->used(&reached);
}

static enum step await_connection(struct session *session)
{
    struct dial *dial = &session->dial;
    struct pollfd attempt = {session->origin.watch.fd, POLLOUT, 0};
    socklen_t size = sizeof dial->failure;
    if (ppoll(&attempt, 1, &(struct timespec){0}, NULL) <= 0) {
        session->origin.watch.events = POLLOUT;
        dial->failure = ETIMEDOUT;
        return session_is_late(session) ? try_next_address(session) : STEP_WAIT;
    }
    if (getsockopt(attempt.fd, SOL_SOCKET, SO_ERROR, &dial->failure, &size) < 0 || dial->failure)
        return try_next_address(session);
    report_use(session);
    if (dial->upstream && !dial->forwards)
        return dial_through_upstream(session);
    return dial->done(session, DIAL_CONNECTED, NULL);
}

/* Takes over `fd`, which may be -1 with errno. */
static enum step connect_socket(struct session *session, int fd)
{
    struct dial *dial = &session->dial;
    union socket_address address;
    socklen_t length = address_to_socket(&dial->addresses[dial->tried++], dial->port, &address);
    if (fd < 0 || (connect(fd, &address.any, length) < 0 && errno != EINPROGRESS)) {
        dial->failure = dial->failure ? dial->failure : errno;
        close_fd(&fd);
        return session_enter(session, try_next_address, DIAL_PATIENCE_MS);
    }
    peer_open(&session->origin, session->proxy->loop, fd, session_on_event, session);
    return session_enter(session, await_connection,
                         dial->tried < dial->count ? SHORT_PATIENCE_MS : DIAL_PATIENCE_MS);
}

static enum step await_inside_socket(struct session *session)
{
    AUTO_MESSAGE struct message reply;
    if (message_receive(session->origin.watch.fd, &reply, MSG_DONTWAIT) < 0 && errno == EAGAIN) {
        session->origin.watch.events = POLLIN;
        return STEP_WAIT;
    }
    peer_close(&session->origin);
    return connect_socket(session, take_fd(&reply.fds[0]));
}

/* Only a process in the sandbox's network namespace can make a socket there. */
static enum step ask_for_inside_socket(struct session *session, int family)
{
    int ends[2];
    if (message_pair(ends) < 0)
        return STEP_ABORT;
    peer_open(&session->origin, session->proxy->loop, ends[0], session_on_event, session);
    AUTO_CLOSE int theirs = ends[1];
    if (message_send(session->proxy->inside_sockets, (uint32_t)family, NULL, 0, &theirs, 1) < 0)
        return STEP_ABORT;
    return session_enter(session, await_inside_socket, DIAL_PATIENCE_MS);
}

static enum step try_next_address(struct session *session)
{
    struct dial *dial = &session->dial;
    peer_close(&session->origin);
    if (dial->tried == dial->count) {
        AUTO_FREE char *reason = format_string("%s%s", dial->upstream ? "the upstream proxy: " : "",
                                               strerror(dial->failure));
        return dial_fail(session, dial->failure == ECONNREFUSED ? DIAL_REFUSED : DIAL_UNREACHABLE,
                         reason);
    }
    int family = address_is_ipv4(&dial->addresses[dial->tried]) ? AF_INET : AF_INET6;
    if (session->inward)
        return ask_for_inside_socket(session, family);
    return connect_socket(session, socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

/* NULL while the answer is awaited. */
static const struct lookup_answer *look_up(struct session *session, const struct destination *host,
                                           struct lookup_answer *own)
{
    *own = (struct lookup_answer){.count = host->name[0] ? 0 : 1, .addresses = {host->address}};
    const struct lookup_answer *answer =
        host->name[0] ? lookups_ask(&session->proxy->lookups, host->name) : own;
    if (!answer && session_is_late(session))
        answer = own;
    session->dial.awaited = answer ? NULL : host->name;
    return answer;
}

static enum step resolve_upstream(struct session *session)
{
    struct dial *dial = &session->dial;
    struct lookup_answer own;
    const struct lookup_answer *answer = look_up(session, &dial->upstream->server, &own);
    if (!answer)
        return STEP_WAIT;
    if (!answer->count)
        return dial_fail(session, DIAL_UNREACHABLE, "the upstream proxy's name does not resolve");
    memcpy(dial->addresses, answer->addresses, sizeof dial->addresses);
    dial->count = answer->count;
    dial->port = dial->upstream->server.port;
    return try_next_address(session);
}

static enum step resolve_destination(struct session *session)
{
    struct dial *dial = &session->dial;
    struct lookup_answer own;
    struct refusal refusal;
    const struct lookup_answer *answer = look_up(session, &session->destination, &own);
    if (!answer)
        return STEP_WAIT;
    for (size_t i = 0; i < answer->count; i++)
        if (access_allows_resolved(&session->proxy->access, &session->destination,
                                   &answer->addresses[i], &refusal))
            dial->addresses[dial->count++] = answer->addresses[i];
    /* An upstream proxy picks among the addresses itself, so all of them must pass. */
    if (dial->count < answer->count && (dial->count == 0 || dial->upstream))
        return deny(session, &refusal, false);
    if (dial->upstream)
        return session_enter(session, resolve_upstream, DIAL_PATIENCE_MS);
    if (!dial->count)
        return dial_fail(session, DIAL_UNREACHABLE, "the name does not resolve");
    return try_next_address(session);
}

/* A server on "localhost" may listen on either family, whichever the client asked for. */
static enum step dial_loopback(struct session *session)
{
    struct dial *dial = &session->dial;
    struct refusal refusal;
    const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        struct address address = address_loopback(families[i]);
        if (session->inward || access_allows_resolved(&session->proxy->access,
                                                      &session->destination, &address, &refusal))
            dial->addresses[dial->count++] = address;
    }
    return dial->count ? try_next_address(session) : deny(session, &refusal, true);
}

enum step dial_start(struct session *session, bool plain_http,
                     enum step (*done)(struct session *, enum dial_outcome, const char *))
{
    struct proxy *proxy = session->proxy;
    struct destination *destination = &session->destination;
    struct dial *dial = &session->dial;
    struct refusal refusal;
    *dial = (struct dial){.done = done, .port = destination->port};
    proxy_restore_name(proxy, destination);
    if (!session->inward && !access_allows(&proxy->access, destination, &refusal))
        return deny(session, &refusal, true);
    if (session->inward || access_is_host_port(&proxy->access, destination))
        return dial_loopback(session);
    dial->upstream = upstream_for(&proxy->upstreams, destination, plain_http);
    dial->forwards = dial->upstream && !dial->upstream->socks && plain_http;
    return session_enter(session, resolve_destination,
                         dial->upstream ? SHORT_PATIENCE_MS : DIAL_PATIENCE_MS);
}
