#include "proxy/connection.h"

#include "proxy/socks.h"
#include "util/memory.h"

#include <string.h>

#define FLUSH_TIMEOUT_MS 5000
/* A peer that never pauses must not keep the proxy from its other clients, or from ending. */
#define STEPS_PER_TURN 64

static const uint8_t redirect_magic[] = REDIRECT_MAGIC;

static void connection_free(struct connection *connection)
{
    question_forget(connection);
    LIST_REMOVE(connection, link);
    connection->proxy->connection_count--;
    timer_stop(&connection->timer);
    peer_close(&connection->client);
    peer_close(&connection->origin);
    connection_end_request(connection);
    free(connection);
}

void connection_abort(struct connection *connection)
{
    peer_abort(&connection->client);
    peer_abort(&connection->origin);
    connection_free(connection);
}

bool connection_timed_out(const struct connection *connection)
{
    return now_ms() >= connection->deadline_ms;
}

enum step connection_enter(struct connection *connection, phase *next, uint64_t timeout_ms)
{
    connection->phase = next;
    connection->deadline_ms = now_ms() + timeout_ms;
    connection->has_idle_timeout = timeout_ms == IDLE_TIMEOUT_MS;
    return STEP_AGAIN;
}

static void on_timer(void *owner)
{
    connection_advance(owner);
}

void connection_advance(struct connection *connection)
{
    enum step step;
    int steps = 0;
    do {
        connection->client.watch.events = connection->origin.watch.events = 0;
        step = connection->phase(connection);
    } while (step == STEP_AGAIN && ++steps < STEPS_PER_TURN);
    if (step == STEP_AGAIN || (step == STEP_WAIT && (peer_has_hidden_input(&connection->client) ||
                                                     peer_has_hidden_input(&connection->origin)))) {
        timer_start(&connection->timer, connection->proxy->loop, 0, on_timer, connection);
        return;
    }

    /* With all of its bytes passed on, a client is not being read, and could leave unnoticed. */
    if (step == STEP_WAIT && connection->sent_all && !connection->received_all) {
        connection->client.watch.events |= POLLHUP;
        step = connection->client_hung_up ? STEP_CLOSE : STEP_WAIT;
    }
    uint64_t now = now_ms();
    /* A phase gets one call past its deadline, so that it can send an error reply. */
    if (step == STEP_WAIT && now < connection->deadline_ms + FLUSH_TIMEOUT_MS) {
        uint64_t delay = now < connection->deadline_ms ? connection->deadline_ms - now : 1000;
        timer_start(&connection->timer, connection->proxy->loop, delay, on_timer, connection);
        return;
    }
    (step == STEP_CLOSE ? connection_free : connection_abort)(connection);
}

void connection_on_event(void *owner, short events)
{
    (void)events;
    struct connection *connection = owner;
    if (connection->has_idle_timeout)
        connection->deadline_ms = now_ms() + IDLE_TIMEOUT_MS;
    connection_advance(connection);
}

static void on_client_event(void *owner, short events)
{
    struct connection *connection = owner;
    connection->client_hung_up |= (events & (POLLHUP | POLLERR)) != 0;
    connection_on_event(connection, events);
}

enum step connection_read_more(struct connection *connection)
{
    if (connection_timed_out(connection) || peer_flush(&connection->client) == FLOW_BROKEN)
        return STEP_CLOSE;
    enum flow flow = peer_fill(&connection->client);
    return flow == FLOW_DONE ? STEP_AGAIN : flow == FLOW_WAIT ? STEP_WAIT : STEP_CLOSE;
}

/* Closing with unread input would be a reset, which can discard the reply on its way. */
static enum step linger(struct connection *connection)
{
    buffer_free(&connection->client.in);
    enum step step = connection_read_more(connection);
    connection->client.watch.events = POLLIN;
    return step == STEP_AGAIN ? STEP_WAIT : step;
}

static enum step flush_to_client(struct connection *connection)
{
    enum flow flow = peer_finish(&connection->client, !connection->was_cut_off);
    if (flow != FLOW_DONE)
        return flow == FLOW_WAIT ? STEP_WAIT : STEP_CLOSE;
    tls_free(TAKE(connection->client.tls));
    return connection_enter(connection, linger, FLUSH_TIMEOUT_MS);
}

enum step connection_flush_and_close(struct connection *connection)
{
    peer_close(&connection->origin);
    return connection_enter(connection, flush_to_client, REQUEST_TIMEOUT_MS);
}

/* One direction of a tunnel. Returns false if it broke. */
static bool relay(struct connection *connection, struct peer *from, struct peer *to, bool *finished)
{
    uint64_t left = PEER_UNTIL_END;
    if (*finished)
        return true;
    bool is_masked = from == &connection->origin && connection->opened.mask.longest;
    enum flow flow = is_masked ? connection_relay_masked(connection) : peer_pump(from, to, &left);
    if (flow == FLOW_END)
        flow = peer_finish(to, !peer_was_cut_off(from));
    *finished = flow != FLOW_WAIT;
    return flow != FLOW_BROKEN;
}

enum step connection_tunnel(struct connection *connection)
{
    /* A server may answer and hang up before it has read everything; its answer still counts. */
    if (!relay(connection, &connection->client, &connection->origin, &connection->sent_all))
        connection->upload_failed = true;
    if (!relay(connection, &connection->origin, &connection->client, &connection->received_all))
        return STEP_ABORT;
    if (connection->upload_failed && (connection->received_all || !connection->client.watch.events))
        return connection->received_all ? STEP_CLOSE : STEP_ABORT;
    return connection->sent_all && connection->received_all ? STEP_CLOSE : STEP_WAIT;
}

/* For a redirected or published connection. Its client expects no reply from the proxy. */
static enum step after_raw_dial(struct connection *connection, enum dial_outcome outcome,
                                const char *reason)
{
    (void)reason;
    return outcome == DIAL_CONNECTED ? connection_begin_tunnel(connection) : STEP_ABORT;
}

static enum step read_redirect(struct connection *connection)
{
    struct redirect_header redirect;
    union socket_address address;
    if (connection->client.in.length < sizeof redirect)
        return connection_read_more(connection);
    memcpy(&redirect, connection->client.in.data, sizeof redirect);
    buffer_consume(&connection->client.in, sizeof redirect);
    if (memcmp(redirect.magic, redirect_magic, sizeof redirect_magic) != 0 || !redirect.port)
        return STEP_ABORT;
    socklen_t length = address_to_socket(&redirect.address, redirect.port, &address);
    destination_from_socket(&connection->destination, &address, length);
    return dial_start(connection, false, after_raw_dial);
}

static enum step answer_socks(struct connection *connection, enum socks_reply reply)
{
    socks_add_message(&connection->client.out, reply,
                      &(struct destination){.address = address_from_ipv4(INADDR_ANY)});
    return reply == SOCKS_SUCCEEDED ? connection_begin_tunnel(connection)
                                    : connection_flush_and_close(connection);
}

static enum step after_socks_dial(struct connection *connection, enum dial_outcome outcome,
                                  const char *reason)
{
    (void)reason;
    static const enum socks_reply replies[] = {[DIAL_CONNECTED] = SOCKS_SUCCEEDED,
                                               [DIAL_DENIED] = SOCKS_NOT_ALLOWED,
                                               [DIAL_REFUSED] = SOCKS_REFUSED,
                                               [DIAL_UNREACHABLE] = SOCKS_HOST_UNREACHABLE};
    return answer_socks(connection, replies[outcome]);
}

static enum step read_socks_request(struct connection *connection)
{
    uint8_t command;
    ssize_t length =
        socks_parse_message(&connection->client.in, &command, &connection->destination);
    if (length == 0)
        return connection_read_more(connection);
    if (length > 0 && command != SOCKS_CONNECT)
        return answer_socks(connection, SOCKS_BAD_COMMAND);
    if (length < 0 || !connection->destination.port)
        return answer_socks(connection, length < 0 ? SOCKS_BAD_ADDRESS_TYPE : SOCKS_FAILED);
    buffer_consume(&connection->client.in, (size_t)length);
    return dial_start(connection, false, after_socks_dial);
}

static enum step read_socks_greeting(struct connection *connection)
{
    enum socks_method method;
    ssize_t length = socks_parse_greeting(&connection->client.in, &method);
    if (length <= 0)
        return length ? STEP_CLOSE : connection_read_more(connection);
    buffer_consume(&connection->client.in, (size_t)length);
    buffer_add(&connection->client.out, (uint8_t[]){SOCKS_VERSION, method}, 2);
    if (method == SOCKS_NO_METHOD)
        return connection_flush_and_close(connection);
    return connection_enter(connection, read_socks_request, REQUEST_TIMEOUT_MS);
}

static enum step detect_protocol(struct connection *connection)
{
    if (!connection->client.in.length)
        return connection_read_more(connection);
    uint8_t first = (uint8_t)connection->client.in.data[0];
    connection->phase = first == SOCKS_VERSION       ? read_socks_greeting
                        : first == redirect_magic[0] ? read_redirect
                                                     : connection_read_request;
    return STEP_AGAIN;
}

static enum step dial_inward(struct connection *connection)
{
    return dial_start(connection, false, after_raw_dial);
}

void connection_start(struct proxy *proxy, int fd, struct port_pair published)
{
    struct connection *connection = allocate(sizeof *connection);
    connection->proxy = proxy;
    connection->inward = published.inside != 0;
    connection->published_port = published.host;
    connection->destination.address = address_loopback(AF_INET);
    connection->destination.port = published.inside;
    LIST_INSERT_HEAD(&proxy->connections, connection, link);
    proxy->connection_count++;
    peer_open(&connection->client, proxy->loop, fd, on_client_event, connection);
    peer_enable_keepalive(&connection->client);
    connection_enter(connection, connection->inward ? dial_inward : detect_protocol,
                     REQUEST_TIMEOUT_MS);
    connection_advance(connection);
}

void proxy_restore_name(const struct proxy *proxy, struct destination *destination)
{
    if (destination->name[0] || !is_fake_address(&destination->address))
        return;
    const char *name = fake_address_name(&proxy->fake_addresses, &destination->address);
    if (name)
        memcpy(destination->name, name, strlen(name) + 1);
}
