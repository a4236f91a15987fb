/* A connection to a host that has a credential or an HTTP rule. A tunnel would carry requests
 * unseen, so the proxy ends the client's TLS itself, and connection_http.c reads each request as
 * it does a plain one. A request that came in TLS leaves in TLS, to a server that has proved its
 * name. Where a host has HTTP rules, nothing but HTTP/1 and WebSocket gets through.
 *
 * References: RFC 9110 section 3.7, RFC 7301.
 * Tests: tests/credentials.bats, tests/http-rules.bats */
#include "proxy/connection.h"

#include "proxy/request_check.h"
#include "util/memory.h"

#include <stdio.h>
#include <string.h>

#define TLS_HANDSHAKE_RECORD 0x16
#define LONGEST_METHOD 16

static bool proxy_opens(const struct proxy *proxy, const struct destination *destination)
{
    return access_has_http_rules(&proxy->access, destination) ||
           credentials_name_host(&proxy->credentials, destination);
}

static void refuse_connection(const struct connection *connection, const char *reason,
                              const char *detail)
{
    struct refusal refusal = {.what = destination_format(&connection->destination)};
    snprintf(refusal.hint, sizeof refusal.hint, "%s%s", reason, detail);
    connection->proxy->refused_request(&refusal);
}

static const struct destination *choose_site(void *owner, const char *name)
{
    struct connection *connection = owner;
    struct opened *opened = &connection->opened;
    if (!name || name_means_host(name, strlen(name), &connection->destination, &opened->site))
        return &opened->site;
    opened->names_other_host = true;
    return NULL;
}

static enum step accept_tls(struct connection *connection)
{
    enum flow flow = peer_handshake(&connection->client);
    if (flow == FLOW_DONE)
        return connection_enter(connection, connection_read_request, REQUEST_TIMEOUT_MS);
    if (flow == FLOW_WAIT)
        return STEP_WAIT;
    if (connection->opened.names_other_host)
        refuse_connection(connection, "no rule can allow it: its TLS names another host", "");
    else if (flow == FLOW_BROKEN)
        refuse_connection(connection, "the client must speak HTTP/1 and trust $SSL_CERT_FILE: ",
                          tls_problem(connection->client.tls));
    return connection_flush_and_close(connection);
}

/* As in "GET /". -1 means that it is too early to say. */
static int starts_like_http(const struct buffer *in)
{
    size_t length = strspn(buffer_string(in), "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (length > LONGEST_METHOD || (length < in->length && (!length || in->data[length] != ' ')))
        return false;
    return length + 1 < in->length ? in->data[length + 1] == '/' : -1;
}

/* Another protocol, such as ssh, can go to a credential's host, but without the credential. */
static enum step pass_other_protocol(struct connection *connection)
{
    if (access_has_http_rules(&connection->proxy->access, &connection->destination)) {
        refuse_connection(connection, "only HTTP reaches a host that --allow-http names", "");
        return STEP_ABORT;
    }
    connection->opened.kind = OPENED_NOT_HTTP;
    return connection_enter(connection, connection_tunnel, IDLE_TIMEOUT_MS);
}

static enum step detect_tunnelled_protocol(struct connection *connection)
{
    struct peer *client = &connection->client, *origin = &connection->origin;
    if (client->in.length && client->in.data[0] == TLS_HANDSHAKE_RECORD) {
        /* What is on its way to the client must not go into TLS. */
        enum flow flow = peer_flush(client);
        if (flow != FLOW_DONE)
            return flow == FLOW_WAIT ? STEP_WAIT : STEP_ABORT;
        client->tls = tls_accept(client->watch.fd, &client->in, choose_site, connection);
        return connection_enter(connection, accept_tls, REQUEST_TIMEOUT_MS);
    }
    int is_http = starts_like_http(&client->in);
    if (is_http > 0)
        return connection_enter(connection, connection_read_request, REQUEST_TIMEOUT_MS);
    enum flow from_server = is_http && !origin->in.length ? peer_fill(origin) : FLOW_DONE;
    if (from_server == FLOW_WAIT)
        return connection_read_more(connection);
    return from_server == FLOW_DONE ? pass_other_protocol(connection) : STEP_CLOSE;
}

enum step connection_begin_tunnel(struct connection *connection)
{
    if (connection->inward || !proxy_opens(connection->proxy, &connection->destination))
        return connection_enter(connection, connection_tunnel, IDLE_TIMEOUT_MS);
    connection->opened.kind = OPENED_TUNNEL;
    connection->opened.site = connection->destination;
    return connection_enter(connection, detect_tunnelled_protocol, IDLE_TIMEOUT_MS);
}

/* Any other protocol would carry requests that nobody checks, so the upgrade is not offered. */
static void keep_only_websocket(struct http_message *request)
{
    request->upgrade = request->upgrade && http_count_headers(request, "upgrade") == 1 &&
                       strcasecmp(http_header(request, "upgrade"), "websocket") == 0;
}

static bool stays_on_this_machine(const struct dial *dial)
{
    return !dial->upstream && address_is_loopback(&dial->addresses[dial->tried - 1]);
}

static bool add_credentials(struct connection *connection, struct refusal *refusal)
{
    struct opened *opened = &connection->opened;
    struct http_message *request = &connection->request;
    credentials_apply(&connection->proxy->credentials, &opened->site, request, &opened->mask,
                      &opened->credentials_used);
    if (opened->credentials_used.count && !request->is_secure &&
        !stays_on_this_machine(&connection->dial)) {
        request_refuse(refusal, request, &opened->site,
                       "a credential never goes over plain HTTP (use https://)");
        return false;
    }
    /* An echo cannot be found in a compressed response. */
    if (opened->mask.longest) {
        http_set_header(request, "Accept-Encoding", "identity");
        http_set_header(request, "Sec-WebSocket-Extensions", NULL);
    }
    return true;
}

bool connection_admit_request(struct connection *connection, struct refusal *refusal)
{
    struct opened *opened = &connection->opened;
    struct http_message *request = &connection->request;
    if (opened->kind != OPENED_TUNNEL) {
        bool is_opened = proxy_opens(connection->proxy, &connection->destination);
        opened->kind = is_opened ? OPENED_PLAIN : NOT_OPENED;
        opened->site = connection->destination;
        if (!is_opened)
            return true;
    } else if (!request_names_host(request, &connection->destination, &opened->site)) {
        request_refuse(refusal, request, &opened->site, "its Host header names another host");
        return false;
    }
    keep_only_websocket(request);
    opened->has_request = true;
    return request_is_allowed(&connection->proxy->access, request, &opened->site, refusal) &&
           add_credentials(connection, refusal);
}

void connection_end_request(struct connection *connection)
{
    struct opened *opened = &connection->opened;
    http_message_free(&connection->request);
    http_message_free(&connection->response);
    echo_mask_free(&opened->mask);
    strlist_free(&opened->credentials_used);
    buffer_free(&opened->decoded);
    opened->has_request = false;
}

bool connection_requests_are_allowed(const struct connection *connection)
{
    const struct proxy *proxy = connection->proxy;
    const struct opened *opened = &connection->opened;
    struct refusal refusal;
    /* One that the rules now name has to start again, so that it can be opened. */
    if (opened->kind == NOT_OPENED)
        return !proxy_opens(proxy, &connection->destination);
    if (opened->kind == OPENED_NOT_HTTP)
        return !access_has_http_rules(&proxy->access, &connection->destination);
    STRLIST_EACH (rule, &opened->credentials_used)
        if (!credentials_have_rule(&proxy->credentials, rule))
            return false;
    return !opened->has_request ||
           request_is_allowed(&proxy->access, &connection->request, &opened->site, &refusal);
}
