/* Makes every connection that leaves the proxy. The owner of an allowed name can point it at the
 * host's loopback, a private network or a cloud's metadata service (server-side request
 * forgery), and can change the answer between a check and the connection (DNS rebinding).
 *
 * The order stops both. The name is checked first, so a denied name is never looked up. It is
 * then resolved once, each address is checked, and connect() is given only addresses that
 * passed. An upstream proxy resolves the name again, which limits this check: docs/network.md
 * says how.
 *
 * References: CWE-918.
 * Tests: tests/network.bats, tests/unit/network_test.c */
#include "proxy/connection.h"

#include "proxy/netns_sockets.h"
#include "proxy/socks.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/message.h"

#include <errno.h>
#include <string.h>

/* For a connection attempt while more addresses remain to be tried, and for looking up a name that
 * an upstream proxy can resolve instead. */
#define SHORT_TIMEOUT_MS 3000

static phase try_next_address, dial_through_upstream;

static enum step dial_fail(struct connection *connection, enum dial_outcome outcome,
                           const char *reason)
{
    AUTO_FREE char *text =
        format_string("%s: %s", destination_format(&connection->destination).text, reason);
    peer_close(&connection->origin);
    connection->dial.awaited = NULL;
    return connection->dial.done(connection, outcome, text);
}

/* The client is told the hint only if it follows from the policy alone: another would give away an
 * address on the host's network. */
static enum step deny(struct connection *connection, const struct refusal *refusal, bool tell_hint)
{
    connection->proxy->refused(refusal);
    AUTO_FREE char *reason = format_string(
        "blocked by the sandbox (%s)", tell_hint ? refusal->hint : "its address is not allowed");
    return dial_fail(connection, DIAL_DENIED, reason);
}

static void report_use(const struct connection *connection)
{
    const struct dial *dial = &connection->dial;
    struct destination reached = {.address = dial->addresses[dial->tried - 1], .port = dial->port};
    if (!connection->proxy->used || connection->inward)
        return;
    connection->proxy->used(&connection->destination);
    if (!dial->upstream && !address_is_public(&reached.address))
        connection->proxy->used(&reached);
}

static enum step use_connection(struct connection *connection)
{
    const struct dial *dial = &connection->dial;
    if (dial->upstream && !dial->forwards)
        return dial_through_upstream(connection);
    return dial->done(connection, DIAL_CONNECTED, NULL);
}

static enum step secure_upstream(struct connection *connection)
{
    enum flow flow = peer_handshake(&connection->origin);
    if (flow == FLOW_DONE)
        return use_connection(connection);
    if (flow == FLOW_WAIT && !connection_timed_out(connection))
        return STEP_WAIT;
    AUTO_FREE char *reason = format_string("TLS with the upstream proxy failed: %s",
                                           flow == FLOW_WAIT ? "it does not answer"
                                                             : tls_problem(connection->origin.tls));
    return dial_fail(connection, DIAL_UNREACHABLE, reason);
}

static enum step await_connection(struct connection *connection)
{
    struct dial *dial = &connection->dial;
    struct pollfd attempt = {connection->origin.watch.fd, POLLOUT, 0};
    socklen_t size = sizeof dial->failure;
    if (ppoll(&attempt, 1, &(struct timespec){0}, NULL) <= 0) {
        connection->origin.watch.events = POLLOUT;
        dial->failure = ETIMEDOUT;
        return connection_timed_out(connection) ? try_next_address(connection) : STEP_WAIT;
    }
    if (getsockopt(attempt.fd, SOL_SOCKET, SO_ERROR, &dial->failure, &size) < 0 || dial->failure)
        return try_next_address(connection);
    report_use(connection);
    if (!dial->upstream || !dial->upstream->has_tls)
        return use_connection(connection);
    connection->origin.tls =
        tls_connect(NULL, attempt.fd, &connection->origin.in, &dial->upstream->server);
    return connection_enter(connection, secure_upstream, DIAL_TIMEOUT_MS);
}

/* Takes over `fd`, which is connecting, or -1 with errno. */
static enum step await_socket(struct connection *connection, int fd)
{
    struct dial *dial = &connection->dial;
    dial->tried++;
    if (fd < 0) {
        dial->failure = dial->failure ? dial->failure : errno;
        return connection_enter(connection, try_next_address, DIAL_TIMEOUT_MS);
    }
    peer_open(&connection->origin, connection->proxy->loop, fd, connection_on_event, connection);
    return connection_enter(connection, await_connection,
                            dial->tried < dial->count ? SHORT_TIMEOUT_MS : DIAL_TIMEOUT_MS);
}

static enum step await_inside_socket(struct connection *connection)
{
    AUTO_MESSAGE struct message reply;
    if (message_receive(connection->origin.watch.fd, &reply, MSG_DONTWAIT) < 0 && errno == EAGAIN) {
        connection->origin.watch.events = POLLIN;
        return STEP_WAIT;
    }
    peer_close(&connection->origin);
    errno = ECONNREFUSED;
    return await_socket(connection, take_fd(&reply.fds[0]));
}

/* Only the sandbox's own processes can reach its loopback. */
static enum step ask_for_inside_socket(struct connection *connection)
{
    const struct dial *dial = &connection->dial;
    struct destination inside = {.address = dial->addresses[dial->tried], .port = dial->port};
    int ends[2];
    if (message_pair(ends) < 0)
        return STEP_ABORT;
    peer_open(&connection->origin, connection->proxy->loop, ends[0], connection_on_event,
              connection);
    AUTO_CLOSE int theirs = ends[1];
    if (message_send(connection->proxy->init_socket, INSIDE_DIAL, &inside, sizeof inside, &theirs,
                     1) < 0)
        return STEP_ABORT;
    return connection_enter(connection, await_inside_socket, DIAL_TIMEOUT_MS);
}

static enum step try_next_address(struct connection *connection)
{
    struct dial *dial = &connection->dial;
    peer_close(&connection->origin);
    if (dial->tried == dial->count) {
        AUTO_FREE char *reason = format_string("%s%s", dial->upstream ? "the upstream proxy: " : "",
                                               strerror(dial->failure));
        return dial_fail(connection,
                         dial->failure == ECONNREFUSED ? DIAL_REFUSED : DIAL_UNREACHABLE, reason);
    }
    if (connection->inward)
        return ask_for_inside_socket(connection);
    return await_socket(connection, start_connection(&dial->addresses[dial->tried], dial->port));
}

/* Returns NULL while the look-up is pending. `own` holds the answer for a literal address, and the
 * empty answer after a timeout. */
static const struct lookup_answer *
look_up(struct connection *connection, const struct destination *host, struct lookup_answer *own)
{
    *own = (struct lookup_answer){.count = host->name[0] ? 0 : 1, .addresses = {host->address}};
    const struct lookup_answer *answer =
        host->name[0] ? lookups_ask(&connection->proxy->lookups, host->name) : own;
    if (!answer && connection_timed_out(connection))
        answer = own;
    connection->dial.awaited = answer ? NULL : host->name;
    return answer;
}

static enum step resolve_upstream(struct connection *connection)
{
    struct dial *dial = &connection->dial;
    struct lookup_answer own;
    const struct lookup_answer *answer = look_up(connection, &dial->upstream->server, &own);
    if (!answer)
        return STEP_WAIT;
    if (!answer->count)
        return dial_fail(connection, DIAL_UNREACHABLE,
                         "the upstream proxy's name does not resolve");
    memcpy(dial->addresses, answer->addresses, sizeof dial->addresses);
    dial->count = answer->count;
    dial->port = dial->upstream->server.port;
    return try_next_address(connection);
}

static enum step resolve_destination(struct connection *connection)
{
    struct dial *dial = &connection->dial;
    struct lookup_answer own;
    struct refusal refusal;
    const struct lookup_answer *answer = look_up(connection, &connection->destination, &own);
    if (!answer)
        return STEP_WAIT;
    for (size_t i = 0; i < answer->count; i++)
        if (access_allows_resolved(&connection->proxy->access, &connection->destination,
                                   &answer->addresses[i], &refusal))
            dial->addresses[dial->count++] = answer->addresses[i];
    /* An upstream proxy picks among the addresses itself, so all of them must pass. */
    if (dial->count < answer->count && (dial->count == 0 || dial->upstream))
        return deny(connection, &refusal, false);
    if (dial->upstream)
        return connection_enter(connection, resolve_upstream, DIAL_TIMEOUT_MS);
    if (!dial->count)
        return dial_fail(connection, DIAL_UNREACHABLE, "the name does not resolve");
    return try_next_address(connection);
}

/* A server on "localhost" may listen on either family, whichever the client asked for. */
static enum step dial_loopback(struct connection *connection)
{
    struct dial *dial = &connection->dial;
    struct refusal refusal;
    const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        struct address address = address_loopback(families[i]);
        if (connection->inward ||
            access_allows_resolved(&connection->proxy->access, &connection->destination, &address,
                                   &refusal))
            dial->addresses[dial->count++] = address;
    }
    return dial->count ? try_next_address(connection) : deny(connection, &refusal, true);
}

static bool is_allowed(const struct connection *connection, struct refusal *refusal)
{
    const struct access *access = &connection->proxy->access;
    return connection->inward || access_allows(access, &connection->destination, refusal) ||
           (connection->dial.verdict == VERDICT_APPROVED &&
            access_is_silent_on(access, &connection->destination));
}

bool dial_is_allowed(const struct connection *connection)
{
    const struct dial *dial = &connection->dial;
    struct refusal refusal;
    if (!dial->verdict) /* it has yet to be checked */
        return true;
    for (size_t i = 0; i < dial->count && !dial->upstream && !connection->inward; i++)
        if (!access_allows_resolved(&connection->proxy->access, &connection->destination,
                                    &dial->addresses[i], &refusal))
            return false;
    return is_allowed(connection, &refusal);
}

enum step dial_checked(struct connection *connection)
{
    struct proxy *proxy = connection->proxy;
    struct destination *destination = &connection->destination;
    struct dial *dial = &connection->dial;
    struct refusal refusal;
    if (!is_allowed(connection, &refusal))
        return deny(connection, &refusal, true);
    if (connection->inward || access_is_host_port(&proxy->access, destination))
        return dial_loopback(connection);
    dial->upstream = upstream_for(&proxy->upstreams, destination, dial->is_plain_http);
    dial->forwards = dial->upstream && !dial->upstream->socks && dial->is_plain_http;
    return connection_enter(connection, resolve_destination,
                            dial->upstream ? SHORT_TIMEOUT_MS : DIAL_TIMEOUT_MS);
}

enum step dial_start(struct connection *connection, bool plain_http,
                     enum step (*done)(struct connection *, enum dial_outcome, const char *))
{
    struct destination *destination = &connection->destination;
    connection->dial =
        (struct dial){.done = done, .is_plain_http = plain_http, .port = destination->port};
    proxy_restore_name(connection->proxy, destination);
    if (proxy_may_ask(connection->proxy, destination))
        return question_await(connection);
    connection->dial.verdict = VERDICT_BY_RULES;
    return dial_checked(connection);
}

/* Asking the caller's own proxy for a tunnel. */

enum { SOCKS_LOGIN_VERSION = 1 };

static enum step give_up(struct connection *connection)
{
    return dial_fail(connection, DIAL_UNREACHABLE, "the upstream proxy gave no tunnel");
}

static enum step read_more(struct connection *connection)
{
    if (connection_timed_out(connection) || peer_flush(&connection->origin) == FLOW_BROKEN)
        return give_up(connection);
    enum flow flow = peer_fill(&connection->origin);
    return flow == FLOW_DONE ? STEP_AGAIN : flow == FLOW_WAIT ? STEP_WAIT : give_up(connection);
}

static enum step read_http_reply(struct connection *connection)
{
    struct http_message *reply = &connection->response;
    enum http_progress progress =
        http_read_head(reply, HTTP_KIND_BODILESS_RESPONSE, &connection->origin.in);
    if (progress != HTTP_DONE)
        return progress == HTTP_MORE ? read_more(connection) : give_up(connection);
    bool is_interim = reply->status / 100 == 1 && reply->status != HTTP_SWITCHING;
    if (!is_interim && reply->status / 100 != 2) {
        AUTO_FREE char *reason = format_string("the upstream proxy answered %u", reply->status);
        return dial_fail(connection, DIAL_UNREACHABLE, reason);
    }
    buffer_consume(&connection->origin.in, reply->head_length);
    http_message_free(reply);
    return is_interim ? STEP_AGAIN : connection->dial.done(connection, DIAL_CONNECTED, NULL);
}

static enum step read_socks_reply(struct connection *connection)
{
    uint8_t reply;
    struct destination bound;
    ssize_t length = socks_parse_message(&connection->origin.in, &reply, &bound);
    if (length == 0)
        return read_more(connection);
    if (length > 0 && reply == SOCKS_REFUSED)
        return dial_fail(connection, DIAL_REFUSED, "the upstream proxy's connection was refused");
    if (length < 0 || reply != SOCKS_SUCCEEDED)
        return give_up(connection);
    buffer_consume(&connection->origin.in, (size_t)length);
    return connection->dial.done(connection, DIAL_CONNECTED, NULL);
}

/* The answers to the greeting and to the login alike: a version, then 0 for "go on". */
static enum step read_socks_status(struct connection *connection)
{
    struct peer *origin = &connection->origin;
    if (origin->in.length < 2)
        return read_more(connection);
    if (origin->in.data[1] != 0)
        return dial_fail(connection, DIAL_UNREACHABLE, "the upstream proxy refused the login");
    buffer_consume(&origin->in, 2);
    socks_add_message(&origin->out, SOCKS_CONNECT, &connection->destination);
    return connection_enter(connection, read_socks_reply, DIAL_TIMEOUT_MS);
}

static enum step read_socks_method(struct connection *connection)
{
    const struct upstream *upstream = connection->dial.upstream;
    struct peer *origin = &connection->origin;
    if (origin->in.length < 2)
        return read_more(connection);
    if (origin->in.data[0] != SOCKS_VERSION)
        return dial_fail(connection, DIAL_UNREACHABLE, "the upstream proxy does not speak SOCKS5");
    if (origin->in.data[1] == SOCKS_PASSWORD && upstream->user) {
        buffer_consume(&origin->in, 2);
        buffer_printf(&origin->out, "%c%c%s%c%s", SOCKS_LOGIN_VERSION, (int)strlen(upstream->user),
                      upstream->user, (int)strlen(upstream->password), upstream->password);
    }
    return connection_enter(connection, read_socks_status, DIAL_TIMEOUT_MS);
}

static enum step dial_through_upstream(struct connection *connection)
{
    const struct upstream *upstream = connection->dial.upstream;
    struct buffer *out = &connection->origin.out;
    if (upstream->socks) {
        uint8_t methods = upstream->user ? 2 : 1;
        buffer_add(out, (uint8_t[]){SOCKS_VERSION, methods, SOCKS_NO_LOGIN, SOCKS_PASSWORD},
                   2U + methods);
        return connection_enter(connection, read_socks_method, DIAL_TIMEOUT_MS);
    }
    struct host_text host = destination_format(&connection->destination);
    buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", host.text, host.text,
                  upstream->http_headers);
    return connection_enter(connection, read_http_reply, DIAL_TIMEOUT_MS);
}
