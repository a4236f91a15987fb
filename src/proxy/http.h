/* HTTP/1 messages, read through http_syntax.h and written afresh for the next hop. No I/O. */
#pragma once

#include "policy/address.h"
#include "proxy/http_syntax.h"
#include "util/buffer.h"
#include "util/strlist.h"

#define HTTP_MAX_HEAD 65536
#define HTTP_SWITCHING 101
#define HTTP_LAST_CHUNK "0\r\n\r\n"
/* A body that ends when the connection does. */
#define HTTP_UNTIL_CLOSE UINT64_MAX

enum http_progress { HTTP_MORE, HTTP_DONE, HTTP_BAD };

/* All zeroes is a message not yet begun. */
struct http_message {
    const char *method;
    const char *problem;        /* why the message is refused */
    const char *problem_status; /* the answer to such a request, such as "400 Bad Request" */
    unsigned status, minor_version;
    struct buffer target, reason;
    struct strlist headers; /* name, value, name, value, ... */
    size_t head_length;
    bool head_done, body_done, keep_alive, upgrade, chunked, has_length;
    bool is_secure;     /* the caller sets it for a request that came in TLS */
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
/* The same, but takes the framing off. */
enum http_progress http_decode_chunks(struct http_message *message, struct buffer *in,
                                      struct buffer *out);
/* Adds nothing for no bytes, since an empty chunk would be the last. */
void http_add_chunk(struct buffer *out, const char *bytes, size_t length);

/* The value of the first header with this name, or NULL. */
const char *http_header(const struct http_message *message, const char *name);
size_t http_count_headers(const struct http_message *message, const char *name);
/* Removes all headers with this name, and adds one unless `value` is NULL. */
void http_set_header(struct http_message *message, const char *name, const char *value);
/* Whether the body is compressed, or coded in any way but in chunks. */
bool http_is_encoded(const struct http_message *message);

bool http_is_connect(const struct http_message *request);
/* Where a request wants to go. On failure `problem` says why. */
bool http_destination(struct http_message *request, struct destination *destination);
/* The rest of the URL, once http_destination() has taken it, or all of one that is a path. */
const char *http_path(const struct http_message *request);
/* How many more proxies may pass it on, or -1 if it does not say. */
long http_forwards_left(const struct http_message *request);

/* `proxy_headers` is NULL for an origin server; for a proxy, lines to add. */
void http_add_request(struct buffer *out, const struct http_message *request,
                      const struct destination *destination, const char *proxy_headers);
/* `is_last` tells the client that the connection closes after it. */
void http_add_response(struct buffer *out, const struct http_message *response, bool is_last);
/* A whole response of the proxy's own, after which it closes. */
void http_add_own_response(struct buffer *out, const char *status, const char *text);
