/* HTTP/1 messages, read with libhttp-parser. No I/O.
 *
 * A request is never passed on as it came: its head and its framing are written afresh, so that the
 * next hop cannot find a second, unchecked request in it. */
#pragma once

#include "base/buffer.h"
#include "base/strlist.h"
#include "policy/address.h"

#define HTTP_MAX_HEAD 65536
/* A body that ends when the connection does. */
#define HTTP_UNTIL_CLOSE UINT64_MAX

enum http_progress { HTTP_MORE, HTTP_DONE, HTTP_BAD };
enum http_kind { HTTP_KIND_REQUEST, HTTP_KIND_RESPONSE, HTTP_KIND_BODILESS_RESPONSE };

/* All zeroes is a message not yet begun. */
struct http_message {
    const char *method, *problem;
    unsigned status, minor_version;
    struct buffer target;
    struct strlist headers; /* of a request: name, value, name, value, ... */
    size_t head_length;
    bool head_done, body_done, keep_alive, upgrade, chunked;
    uint64_t body_left; /* unless chunked; the caller moves these bytes and counts them down */
    struct http_reader *reader;
};

int http_load(struct error *error);
void http_message_free(struct http_message *message);

/* Call again as `in` grows. Consumes nothing: the head is its first `head_length` bytes. */
enum http_progress http_read_head(struct http_message *message, enum http_kind kind,
                                  const struct buffer *in);
/* Moves a chunked body from `in` to `out`. */
enum http_progress http_move_chunks(struct http_message *message, struct buffer *in,
                                    struct buffer *out);

bool http_is_connect(const struct http_message *request);
/* Where a request wants to go. On failure `problem` says why. */
bool http_destination(struct http_message *request, struct destination *destination);
/* `proxy_headers` is NULL for an origin server; for a proxy, lines to add. */
void http_add_request(struct buffer *out, const struct http_message *request,
                      const struct destination *destination, const char *proxy_headers);
/* A whole response of the proxy's own, after which it closes. */
void http_add_error(struct buffer *out, const char *status, const char *text);
