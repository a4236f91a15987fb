/* A connection that speaks HTTP: a CONNECT, or requests that are each checked anew. Those come
 * to the proxy as plain HTTP, or through a tunnel that connection_opened.c has opened. */
#include "proxy/connection.h"

#include "util/memory.h"

#include <stdio.h>
#include <string.h>

static enum step answer_and_close(struct connection *connection, const char *status,
                                  const char *reason)
{
    http_add_own_response(&connection->client.out, status, reason);
    return connection_flush_and_close(connection);
}

static enum flow move_body(struct http_message *message, struct peer *from, struct peer *to)
{
    if (!message->chunked)
        return peer_pump(from, to, &message->body_left);
    enum flow flow = peer_flush(to);
    if (flow != FLOW_DONE || message->body_done)
        return flow;
    flow = from->in.length ? FLOW_DONE : peer_fill(from);
    if (flow != FLOW_DONE)
        return flow;
    if (http_move_chunks(message, &from->in, &to->out) == HTTP_BAD)
        return FLOW_BROKEN;
    flow = peer_flush(to);
    if (flow != FLOW_DONE || message->body_done)
        return flow;
    from->watch.events |= POLLIN;
    return FLOW_WAIT;
}

/* Sends the request's body, during which the response may already arrive. Returns false if the
 * upload failed and no response can be expected. */
static bool upload(struct connection *connection)
{
    if (connection->sent_all || connection->upload_failed)
        return true;
    enum flow flow = move_body(&connection->request, &connection->client, &connection->origin);
    connection->sent_all = flow == FLOW_DONE;
    connection->upload_failed = flow == FLOW_BROKEN || flow == FLOW_END;
    /* If it was the origin that broke, it may have answered first. */
    return !connection->upload_failed || !peer_is_idle(&connection->origin);
}

static enum step relay_response_body(struct connection *connection)
{
    struct http_message *response = &connection->response;
    (void)upload(connection);
    enum flow flow = connection->opened.mask.longest
                         ? connection_relay_masked(connection)
                         : move_body(response, &connection->origin, &connection->client);
    connection->was_cut_off = flow == FLOW_END && peer_was_cut_off(&connection->origin);
    if (flow == FLOW_WAIT)
        return STEP_WAIT;
    if (flow == FLOW_BROKEN)
        return STEP_ABORT;
    if (flow == FLOW_END || !connection->sent_all || !connection->request.keep_alive ||
        !response->keep_alive)
        return connection_flush_and_close(connection);
    connection_end_request(connection);
    return connection_enter(connection, connection_read_request, REQUEST_TIMEOUT_MS);
}

static enum step await_response(struct connection *connection)
{
    enum flow flow = peer_flush(&connection->client);
    if (flow != FLOW_DONE)
        return flow == FLOW_WAIT ? STEP_WAIT : STEP_ABORT;
    flow = peer_fill(&connection->origin);
    if (flow == FLOW_DONE || flow == FLOW_WAIT)
        return flow == FLOW_DONE ? STEP_AGAIN : STEP_WAIT;
    /* The server closed a kept connection just as it was used: clients know to try again. */
    if (connection->origin_reused && !connection->origin.in.length)
        return connection_flush_and_close(connection);
    return answer_and_close(connection, "502 Bad Gateway", "the server closed the connection");
}

/* Why the response cannot be passed on, or NULL. */
static const char *find_fault(const struct connection *connection)
{
    const struct http_message *response = &connection->response;
    if (response->status == HTTP_SWITCHING && !connection->request.upgrade)
        return "the server switched protocols unasked";
    if (connection->opened.mask.longest && !response->body_done && http_is_encoded(response))
        return "the server compressed its response unasked, which could hide the credential";
    return response->problem;
}

static void pass_head_on(struct connection *connection, bool is_last)
{
    struct buffer *out = &connection->client.out;
    size_t start = out->length;
    http_add_response(out, &connection->response, is_last);
    echo_mask_apply(&connection->opened.mask, out->data + start, out->length - start, true);
}

static enum step read_response(struct connection *connection)
{
    struct http_message *request = &connection->request, *response = &connection->response;
    if (!upload(connection))
        return request->problem
                   ? answer_and_close(connection, request->problem_status, request->problem)
                   : STEP_ABORT;
    bool bodiless = strcmp(request->method, "HEAD") == 0;
    enum http_progress progress =
        http_read_head(response, bodiless ? HTTP_KIND_BODILESS_RESPONSE : HTTP_KIND_RESPONSE,
                       &connection->origin.in);
    if (progress == HTTP_MORE)
        return await_response(connection);
    const char *fault = find_fault(connection);
    if (fault)
        return answer_and_close(connection, "502 Bad Gateway", fault);
    bool is_final = response->status / 100 != 1;
    if (is_final || request->minor_version)
        pass_head_on(connection, is_final && !(request->keep_alive && response->keep_alive));
    buffer_consume(&connection->origin.in, response->head_length);
    if (response->status == HTTP_SWITCHING) {
        connection->sent_all = false;
        return connection_enter(connection, connection_tunnel, IDLE_TIMEOUT_MS);
    }
    if (is_final)
        return connection_enter(connection, relay_response_body, IDLE_TIMEOUT_MS);
    http_message_free(response);
    return STEP_AGAIN;
}

static enum step send_request(struct connection *connection)
{
    const struct dial *dial = &connection->dial;
    http_add_request(&connection->origin.out, &connection->request, &connection->opened.site,
                     dial->forwards ? dial->upstream->http_headers : NULL);
    return connection_enter(connection, read_response, IDLE_TIMEOUT_MS);
}

static enum step secure_origin(struct connection *connection)
{
    enum flow flow = peer_handshake(&connection->origin);
    connection->dial.is_secured = flow == FLOW_DONE;
    if (flow == FLOW_DONE)
        return send_request(connection);
    if (flow == FLOW_WAIT && !connection_timed_out(connection))
        return STEP_WAIT;
    struct refusal refusal = {.what = destination_format(&connection->destination)};
    snprintf(refusal.hint, sizeof refusal.hint,
             "TLS with the server failed: %s (SSL_CERT_FILE can name a private CA)",
             flow == FLOW_WAIT ? "it does not answer" : tls_problem(connection->origin.tls));
    connection->proxy->refused_request(&refusal);
    return answer_and_close(connection, "502 Bad Gateway", refusal.hint);
}

static enum step check_request(struct connection *connection)
{
    struct peer *origin = &connection->origin;
    struct refusal refusal;
    if (!connection_admit_request(connection, &refusal)) {
        connection->proxy->refused_request(&refusal);
        AUTO_FREE char *reason =
            format_string("%s: blocked by the sandbox (%s)", refusal.what.text, refusal.hint);
        return answer_and_close(connection, "403 Forbidden", reason);
    }
    if (!connection->request.is_secure || connection->dial.is_secured)
        return send_request(connection);
    origin->tls = tls_connect(origin->tls, origin->watch.fd, &origin->in, &connection->opened.site);
    return connection_enter(connection, secure_origin, DIAL_TIMEOUT_MS);
}

static enum step after_dial(struct connection *connection, enum dial_outcome outcome,
                            const char *reason)
{
    if (outcome != DIAL_CONNECTED)
        return answer_and_close(
            connection, outcome == DIAL_DENIED ? "403 Forbidden" : "502 Bad Gateway", reason);
    if (!http_is_connect(&connection->request))
        return check_request(connection);
    http_message_free(&connection->request);
    buffer_add_string(&connection->client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
    return connection_begin_tunnel(connection);
}

static bool find_destination(struct connection *connection, struct destination *wanted)
{
    struct http_message *request = &connection->request;
    if (connection->opened.kind != OPENED_TUNNEL)
        return http_destination(request, wanted);
    *wanted = connection->destination;
    request->is_secure = connection->client.tls;
    if (request->target.length && request->target.data[0] == '/' && !http_is_connect(request))
        return true;
    request->problem_status = "400 Bad Request";
    request->problem = "a request to this host must be for a path";
    return false;
}

enum step connection_read_request(struct connection *connection)
{
    struct http_message *request = &connection->request;
    struct destination wanted = {0};
    enum http_progress progress =
        http_read_head(request, HTTP_KIND_REQUEST, &connection->client.in);
    if (progress == HTTP_MORE)
        return connection_read_more(connection);
    if (progress == HTTP_BAD || !find_destination(connection, &wanted))
        return answer_and_close(connection, request->problem_status, request->problem);
    if (http_forwards_left(request) == 0)
        return answer_and_close(connection, "200 OK",
                                "Max-Forwards ends this request at the proxy");
    buffer_consume(&connection->client.in, request->head_length);
    connection->sent_all = false;

    /* An upgrade is tunnelled like a CONNECT. Otherwise its raw stream could end at the upstream
     * proxy, which would serve the unchecked requests in it. */
    bool in_tunnel = connection->opened.kind == OPENED_TUNNEL;
    bool plain = !in_tunnel && !http_is_connect(request) && !request->upgrade;
    connection->origin_reused = (plain || in_tunnel) && peer_is_idle(&connection->origin) &&
                                destination_equals(&wanted, &connection->destination);
    if (connection->origin_reused)
        return check_request(connection);
    peer_close(&connection->origin);
    if (!in_tunnel)
        connection->opened.kind = NOT_OPENED;
    connection->destination = wanted;
    return dial_start(connection, plain, after_dial);
}
