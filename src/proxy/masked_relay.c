/* Passes on what a credential's server sends, through echo_mask.h. Framing is taken off first,
 * since a chunk may end in the middle of a secret. At most one read is held at a time. */
#include "proxy/connection.h"

#include "proxy/websocket.h"

/* Passes on up to `length` bytes from the start of `in`, and returns how many. */
static size_t pass_masked(struct connection *connection, struct buffer *in, size_t length,
                          bool is_last)
{
    size_t ready = echo_mask_apply(&connection->opened.mask, in->data, length, is_last);
    if (connection->response.chunked)
        http_add_chunk(&connection->client.out, in->data, ready);
    else
        buffer_add(&connection->client.out, in->data, ready);
    buffer_consume(in, ready);
    return ready;
}

/* For a body or a frame, of which `*left` bytes are still to be passed on. */
static void pass_counted(struct connection *connection, uint64_t *left, bool has_ended)
{
    struct buffer *in = &connection->origin.in;
    size_t length = in->length < *left ? in->length : (size_t)*left;
    /* Of a body that was cut short, the last word may be half of a secret. */
    bool is_last = *left == HTTP_UNTIL_CLOSE ? has_ended : length == *left;
    size_t passed = pass_masked(connection, in, length, is_last);
    if (*left != HTTP_UNTIL_CLOSE)
        *left -= passed;
}

/* Each of these takes what has been read, and returns FLOW_DONE once all is passed on. */

static enum flow take_body(struct connection *connection, bool has_ended)
{
    struct http_message *response = &connection->response;
    struct buffer *decoded = &connection->opened.decoded;
    if (!response->chunked) {
        pass_counted(connection, &response->body_left, has_ended);
        return response->body_left ? FLOW_WAIT : FLOW_DONE;
    }
    if (response->body_done)
        return FLOW_DONE;
    if (http_decode_chunks(response, &connection->origin.in, decoded) == HTTP_BAD)
        return FLOW_BROKEN;
    pass_masked(connection, decoded, decoded->length, response->body_done);
    if (response->body_done)
        buffer_add_string(&connection->client.out, HTTP_LAST_CHUNK);
    return response->body_done ? FLOW_DONE : FLOW_WAIT;
}

static enum flow take_frames(struct connection *connection, bool has_ended)
{
    struct buffer *in = &connection->origin.in;
    uint64_t *left = &connection->response.body_left;
    for (pass_counted(connection, left, has_ended); !*left;
         pass_counted(connection, left, has_ended)) {
        ssize_t header = websocket_parse_header(in, left);
        if (header <= 0)
            return header ? FLOW_BROKEN : FLOW_WAIT;
        buffer_add(&connection->client.out, in->data, (size_t)header);
        buffer_consume(in, (size_t)header);
    }
    return FLOW_WAIT;
}

enum flow connection_relay_masked(struct connection *connection)
{
    enum flow (*take)(struct connection *, bool) =
        connection->response.status == HTTP_SWITCHING ? take_frames : take_body;
    enum flow input = FLOW_DONE;
    for (int round = 0;; round++) {
        enum flow taken = take(connection, input == FLOW_END);
        enum flow output = taken == FLOW_BROKEN ? taken : peer_flush(&connection->client);
        if (output != FLOW_DONE || taken == FLOW_DONE || input == FLOW_END)
            return output != FLOW_DONE || taken == FLOW_DONE ? output : FLOW_END;
        if (round == PEER_ROUNDS_PER_TURN) {
            connection->origin.watch.events |= POLLIN;
            return FLOW_WAIT;
        }
        input = peer_fill(&connection->origin);
        if (input == FLOW_WAIT || input == FLOW_BROKEN)
            return input;
    }
}
