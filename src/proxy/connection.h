/* The proxy's state, and one client's connection to it. Private to the proxy process.
 *
 * A connection is a state machine. Its phase does what can be done without blocking, and is called
 * again after every event. */
#pragma once

#include "plan/host_access.h"
#include "proxy/credentials.h"
#include "proxy/dns.h"
#include "proxy/http.h"
#include "proxy/name_lookup.h"
#include "proxy/peer.h"
#include "proxy/proxy_protocol.h"
#include "proxy/upstream.h"
#include "util/message.h"

#include <sys/queue.h>

#define REQUEST_TIMEOUT_MS 60000
#define DIAL_TIMEOUT_MS 30000
#define IDLE_TIMEOUT_MS (30 * 60000UL)

struct proxy {
    struct loop *loop;
    struct access access;
    struct credentials credentials;
    bool asks;
    struct upstreams upstreams;
    struct fake_addresses fake_addresses;
    struct lookups lookups;
    struct watch resolver;
    char own_name[HOST_NAME_SIZE]; /* the host's own name */
    int init_socket;               /* to init and the keepers */
    LIST_HEAD(, connection) connections;
    size_t connection_count;
    void (*refused)(const struct refusal *refusal);
    void (*refused_request)(const struct refusal *refusal);
    void (*used)(const struct destination *destination); /* may be NULL */
};

enum step { STEP_AGAIN, STEP_WAIT, STEP_CLOSE, STEP_ABORT };
enum dial_outcome { DIAL_CONNECTED, DIAL_DENIED, DIAL_REFUSED, DIAL_UNREACHABLE };

struct connection;
typedef enum step phase(struct connection *connection);

/* For --ask. */
enum verdict { VERDICT_OPEN, VERDICT_BY_RULES, VERDICT_APPROVED };

struct dial {
    enum step (*done)(struct connection *connection, enum dial_outcome outcome, const char *reason);
    enum verdict verdict;
    bool is_plain_http;
    const struct upstream *upstream;
    bool is_secured;     /* the origin has proved its name in TLS */
    bool forwards;       /* the origin is an upstream proxy that takes plain requests */
    const char *awaited; /* the name being looked up */
    struct address addresses[LOOKUP_MAX_ADDRESSES];
    size_t count, tried;
    uint16_t port;
    int failure; /* the errno of the last attempt */
};

/* What the proxy keeps for a host that has a credential or an HTTP rule. */
struct opened {
    enum {
        NOT_OPENED,
        OPENED_PLAIN,    /* the client sends its requests to the proxy */
        OPENED_TUNNEL,   /* the client takes the proxy for the server */
        OPENED_NOT_HTTP, /* it has turned out to be another protocol */
    } kind;
    struct destination site; /* the destination, as the client spells it */
    bool names_other_host;

    /* For the request that is under way. */
    bool has_request;
    struct strlist credentials_used;
    struct echo_mask mask;
    struct buffer decoded;
};

struct connection {
    LIST_ENTRY(connection) link;
    struct proxy *proxy;
    phase *phase;
    struct timer timer;
    uint64_t deadline_ms;
    bool has_idle_timeout; /* every event moves the deadline */

    struct peer client, origin;
    struct destination destination;
    bool inward;             /* from the host to a published port */
    uint16_t published_port; /* the host's, if so */
    struct dial dial;
    bool sent_all, received_all; /* whether the client has sent, and been sent, everything */
    bool client_hung_up;         /* in both directions */

    struct http_message request, response;
    bool origin_reused, upload_failed, was_cut_off;
    struct opened opened;
};

/* Takes over `fd`. Both ports are 0 for a client in the sandbox. */
void connection_start(struct proxy *proxy, int fd, struct port_pair published);
/* Resets both sides, and frees it. */
void connection_abort(struct connection *connection);
/* Runs the connection until it waits or is gone. */
void connection_advance(struct connection *connection);
/* Moves to `next`, which has `timeout_ms` to finish. IDLE_TIMEOUT_MS restarts at each event. */
enum step connection_enter(struct connection *connection, phase *next, uint64_t timeout_ms);
/* The callback for the watch of `origin`. */
void connection_on_event(void *owner, short events);
bool connection_timed_out(const struct connection *connection);
/* For a phase that needs more bytes from the client. */
enum step connection_read_more(struct connection *connection);
phase connection_tunnel;
/* Sends what is queued for the client, and closes. */
enum step connection_flush_and_close(struct connection *connection);
/* If the destination is a fake address, fills in the name that it was given out for. */
void proxy_restore_name(const struct proxy *proxy, struct destination *destination);

/* resolver.c */
void resolver_start(struct proxy *proxy, int fd);
/* For INSIDE_QUERY and INSIDE_QUESTION. */
void resolver_answer(struct proxy *proxy, const struct message *message);

/* connection_http.c */
phase connection_read_request;

/* connection_opened.c */
/* Goes on with a tunnel once it is dialled, and opens it if its host calls for that. */
enum step connection_begin_tunnel(struct connection *connection);
/* Checks the request once its host is dialled, and puts the credentials in. */
bool connection_admit_request(struct connection *connection, struct refusal *refusal);
/* Frees all that belongs to one request and its response. */
void connection_end_request(struct connection *connection);
/* After a change of the HTTP rules or the credentials. */
bool connection_requests_are_allowed(const struct connection *connection);

/* masked_relay.c: moves the response's body, or the server's WebSocket frames. */
enum flow connection_relay_masked(struct connection *connection);

/* question.c */
bool proxy_may_ask(const struct proxy *proxy, const struct destination *destination);
/* Waits for `dial.verdict`, and goes on with dial_checked(). */
enum step question_await(struct connection *connection);
/* Withdraws the open question if no other connection waits for it. */
void question_forget(struct connection *connection);

/* dial.c: checks `destination`, connects `origin` to it, and goes on with `done`. */
enum step dial_start(struct connection *connection, bool plain_http,
                     enum step (*done)(struct connection *, enum dial_outcome, const char *));
phase dial_checked;
/* After a change of the rules: whether what it has dialled, or is dialling, could be dialled now.
 */
bool dial_is_allowed(const struct connection *connection);
