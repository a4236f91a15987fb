/* Reads and writes HTTP/1 messages. If the proxy and the next hop disagree on where a request
 * ends, as they can when it has both Content-Length and Transfer-Encoding, a command can hide a
 * second, unchecked request in the body of the first (request smuggling). A Host header that
 * differs from the URL could likewise select a site that was never checked.
 *
 * So no head is forwarded as it came. It is parsed whole and refused if it is ambiguous, and
 * only then written afresh, with the Host that was checked and one form of framing. A request's
 * chunks are decoded and framed again too.
 *
 * References: CVE-2005-2088, RFC 9112 section 3.2.2.
 * Tests: tests/network.bats, tests/fuzz/proxy_fuzzer.c, tests/fuzz/http_response_fuzzer.c */
#include "proxy/http.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* A header of three bytes takes far more to store, in memory that the sandbox's limits miss. */
#define MAX_HEADERS 256

#define NO_CONTENT 204
#define NOT_MODIFIED 304

#define BAD_REQUEST "400 Bad Request"
#define TOO_LARGE "431 Request Header Fields Too Large"
#define NOT_IMPLEMENTED "501 Not Implemented"
#define STRAY_CHARACTER "a stray character in a header"

struct http_reader {
    struct http_syntax syntax;
    struct buffer name, value; /* of the header being read */
    bool in_value;
    struct buffer *chunks;
    bool decodes;
};

int http_load(struct error *error)
{
    return http_syntax_load(error);
}

void http_message_free(struct http_message *message)
{
    if (message->reader) {
        free(message->reader->syntax.parser);
        buffer_free(&message->reader->name);
        buffer_free(&message->reader->value);
    }
    free(message->reader);
    buffer_free(&message->target);
    buffer_free(&message->reason);
    strlist_free(&message->headers);
    *message = (struct http_message){0};
}

static bool reject(struct http_message *message, const char *status, const char *problem)
{
    if (!message->problem) {
        message->problem_status = status;
        message->problem = problem;
    }
    return false;
}

static const char *trimmed(struct buffer *text)
{
    while (text->length && isblank((unsigned char)text->data[text->length - 1]))
        buffer_resize(text, text->length - 1);
    return buffer_string(text);
}

static void finish_header(struct http_message *message)
{
    struct http_reader *reader = message->reader;
    if (reader->in_value && message->headers.count / 2 == MAX_HEADERS) {
        reject(message, TOO_LARGE, "more than 256 headers");
    } else if (reader->in_value) {
        /* A space before the colon is refused in a request, and trimmed in a response. */
        bool is_request = reader->syntax.kind == HTTP_KIND_REQUEST;
        strlist_add(&message->headers,
                    is_request ? buffer_string(&reader->name) : trimmed(&reader->name));
        strlist_add(&message->headers, trimmed(&reader->value));
    }
    buffer_free(&reader->name);
    buffer_free(&reader->value);
    reader->in_value = false;
}

static void add_to_header(struct http_message *message, enum http_part part, const char *bytes,
                          size_t length)
{
    struct http_reader *reader = message->reader;
    if (part == HTTP_PART_NAME && reader->in_value)
        finish_header(message);
    if (memchr(bytes, '\0', length)) /* it would cut the header short */
        reject(message, BAD_REQUEST, STRAY_CHARACTER);
    reader->in_value = part == HTTP_PART_VALUE;
    buffer_add(reader->in_value ? &reader->value : &reader->name, bytes, length);
}

static void on_part(void *context, enum http_part part, const char *bytes, size_t length)
{
    struct http_message *message = context;
    struct http_reader *reader = message->reader;
    if (part == HTTP_PART_TARGET) {
        buffer_add(&message->target, bytes, length);
    } else if (part == HTTP_PART_REASON) {
        buffer_add(&message->reason, bytes, length);
    } else if (!reader->syntax.head_done) { /* trailers are dropped */
        add_to_header(message, part, bytes, length);
    } else if (part == HTTP_PART_BODY && reader->decodes) {
        buffer_add(reader->chunks, bytes, length);
    } else if (part == HTTP_PART_BODY && reader->syntax.kind == HTTP_KIND_REQUEST) {
        http_add_chunk(reader->chunks, bytes, length);
    }
}

static uint64_t body_length(const struct http_syntax *syntax)
{
    if (syntax->head.has_length && !syntax->head.has_encoding)
        return syntax->head.length;
    return syntax->kind == HTTP_KIND_REQUEST ? 0 : HTTP_UNTIL_CLOSE;
}

static void finish_head(struct http_message *message)
{
    const struct http_syntax *syntax = &message->reader->syntax;
    const struct http_head *head = &syntax->head;
    finish_header(message);
    bool bodiless = syntax->kind == HTTP_KIND_BODILESS_RESPONSE || head->status / 100 == 1 ||
                    head->status == NO_CONTENT || head->status == NOT_MODIFIED;
    message->status = head->status;
    message->method = head->method;
    message->minor_version = head->minor_version > 0;
    /* HTTP/1.0 has no upgrades, and no kept connections that a proxy may trust. */
    message->keep_alive = message->minor_version && head->keep_alive;
    message->upgrade = message->minor_version && head->upgrade;
    message->has_length = head->has_length;
    message->chunked = !bodiless && head->chunked;
    message->body_left = bodiless || message->chunked ? 0 : body_length(syntax);
    message->body_done = !message->chunked && !message->body_left;
    message->head_done = true;
}

static size_t parse(struct http_message *message, const char *bytes, size_t length)
{
    struct http_syntax *syntax = &message->reader->syntax;
    if (length == 0 || message->problem)
        return 0;
    size_t used = http_syntax_feed(syntax, bytes, length);
    if (syntax->problem)
        reject(message, syntax->unknown_method ? NOT_IMPLEMENTED : BAD_REQUEST, syntax->problem);
    return used;
}

static bool has_control_character(const char *text, const char *but)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && !strchr(but, *text))
            return true;
    return false;
}

/* Refuses what the parser accepts but the next hop might read differently. */
static void check_request(struct http_message *request)
{
    if (request->reader->syntax.head.major_version != 1)
        reject(request, "505 HTTP Version Not Supported", "only HTTP/1 is served");
    if (strcmp(request->method, "TRACE") == 0) /* it would echo an upstream proxy's login */
        reject(request, NOT_IMPLEMENTED, "TRACE is not served");
    if (has_control_character(buffer_string(&request->target), ""))
        reject(request, BAD_REQUEST, "a control character in the URL");
    for (char **header = request->headers.items; header && *header; header += 2) {
        if (strchr(header[0], ' ') || has_control_character(header[0], "") ||
            has_control_character(header[1], "\t"))
            reject(request, BAD_REQUEST, STRAY_CHARACTER);
        if (strcasecmp(header[0], "transfer-encoding") != 0)
            continue;
        if (!request->chunked || !request->minor_version)
            reject(request, BAD_REQUEST, "a transfer encoding needs HTTP/1.1, and chunked last");
        if (strcasecmp(header[1], "chunked") != 0)
            reject(request, NOT_IMPLEMENTED, "the only transfer encoding served is chunked");
    }
}

/* Refuses headers that the parser accepts but that would change when written out again. */
static void check_response(struct http_message *response)
{
    for (char **header = response->headers.items; header && *header; header += 2)
        if (!header[0][0] || header[0][0] == ' ' || has_control_character(header[1], "\t"))
            reject(response, BAD_REQUEST, STRAY_CHARACTER);
}

enum http_progress http_read_head(struct http_message *message, enum http_kind kind,
                                  const struct buffer *in)
{
    if (!message->reader) {
        message->reader = allocate(sizeof *message->reader);
        message->reader->syntax =
            (struct http_syntax){.kind = kind, .on_part = on_part, .context = message};
    }
    const char *bytes = buffer_string(in);
    size_t available = in->length < HTTP_MAX_HEAD ? in->length : HTTP_MAX_HEAD;
    message->head_length +=
        parse(message, bytes + message->head_length, available - message->head_length);
    if (message->reader->syntax.head_done)
        finish_head(message);
    else if (available == HTTP_MAX_HEAD)
        reject(message, memchr(bytes, '\n', available) ? TOO_LARGE : "414 URI Too Long",
               "the URL and the headers are longer than 64 KiB");
    if (message->head_done)
        (kind == HTTP_KIND_REQUEST ? check_request : check_response)(message);
    return message->problem ? HTTP_BAD : message->head_done ? HTTP_DONE : HTTP_MORE;
}

enum http_progress http_move_chunks(struct http_message *message, struct buffer *in,
                                    struct buffer *out)
{
    if (message->body_done)
        return HTTP_DONE;
    message->reader->chunks = out;
    size_t used = parse(message, in->data, in->length);
    message->body_done = message->reader->syntax.body_done;
    bool is_request = message->reader->syntax.kind == HTTP_KIND_REQUEST;
    if (!is_request && !message->reader->decodes)
        buffer_add(out, buffer_string(in), used);
    else if (!message->reader->decodes && message->body_done)
        buffer_add_string(out, HTTP_LAST_CHUNK);
    buffer_consume(in, used);
    return message->problem ? HTTP_BAD : message->body_done ? HTTP_DONE : HTTP_MORE;
}

enum http_progress http_decode_chunks(struct http_message *message, struct buffer *in,
                                      struct buffer *out)
{
    message->reader->decodes = true;
    return http_move_chunks(message, in, out);
}

void http_add_chunk(struct buffer *out, const char *bytes, size_t length)
{
    if (!length)
        return;
    buffer_printf(out, "%zx\r\n", length);
    buffer_add(out, bytes, length);
    buffer_add_string(out, "\r\n");
}

const char *http_header(const struct http_message *message, const char *name)
{
    for (char **header = message->headers.items; header && *header; header += 2)
        if (strcasecmp(header[0], name) == 0)
            return header[1];
    return NULL;
}

size_t http_count_headers(const struct http_message *message, const char *name)
{
    size_t count = 0;
    for (char **header = message->headers.items; header && *header; header += 2)
        count += strcasecmp(header[0], name) == 0;
    return count;
}

void http_set_header(struct http_message *message, const char *name, const char *value)
{
    for (size_t end = message->headers.count; end; end -= 2) {
        if (strcasecmp(message->headers.items[end - 2], name) != 0)
            continue;
        strlist_remove_at(&message->headers, end - 1);
        strlist_remove_at(&message->headers, end - 2);
    }
    if (value) {
        strlist_add(&message->headers, name);
        strlist_add(&message->headers, value);
    }
}

bool http_is_encoded(const struct http_message *message)
{
    for (char **header = message->headers.items; header && *header; header += 2)
        if ((strcasecmp(header[0], "content-encoding") == 0 && header[1][0] &&
             strcasecmp(header[1], "identity") != 0) ||
            (strcasecmp(header[0], "transfer-encoding") == 0 &&
             strcasecmp(header[1], "chunked") != 0))
            return true;
    return false;
}

bool http_is_connect(const struct http_message *request)
{
    return strcmp(request->method, "CONNECT") == 0;
}

static const char *authority_of(const struct http_message *request)
{
    const char *target = buffer_string(&request->target);
    if (http_is_connect(request))
        return target;
    return strncasecmp(target, "http://", strlen("http://")) ? NULL : target + strlen("http://");
}

bool http_destination(struct http_message *request, struct destination *destination)
{
    const char *host = authority_of(request);
    if (!host)
        return reject(request, BAD_REQUEST,
                      "this is a proxy: ask for a whole http:// URL, or use CONNECT");
    const char *end = http_path(request), *at = memrchr(host, '@', (size_t)(end - host));
    host = at ? at + 1 : host;
    const char *colon = memrchr(host, ':', (size_t)(end - host));
    destination->port = http_is_connect(request) ? 0 : 80;
    if (colon && !memchr(colon, ']', (size_t)(end - colon))) {
        if (colon + 1 < end)
            destination->port = port_parse(colon + 1, (size_t)(end - colon - 1));
        end = colon;
    }
    return (destination->port && destination_set_host(destination, host, (size_t)(end - host))) ||
           reject(request, BAD_REQUEST, "not a valid host and port");
}

const char *http_path(const struct http_message *request)
{
    const char *authority = authority_of(request);
    return authority ? authority + strcspn(authority, "/?#") : buffer_string(&request->target);
}

long http_forwards_left(const struct http_message *request)
{
    for (char **header = request->headers.items; header && *header; header += 2)
        if (strcmp(request->method, "OPTIONS") == 0 && strcasecmp(header[0], "max-forwards") == 0 &&
            isdigit((unsigned char)header[1][0]))
            return strtol(header[1], NULL, 10);
    return -1;
}

/* Writing heads for the next hop (RFC 9110, section 7.6). */

#define HOP_BY_HOP "connection keep-alive proxy-connection proxy-authorization te"
#define FRAMING "content-length transfer-encoding"

static bool is_named(const char *name, const char *lower_case_names)
{
    AUTO_FREE char *lower = copy_string(name);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return is_among(lower, lower_case_names);
}

/* "Connection" names more headers that are for one hop alone. */
static struct strlist list_options(const struct http_message *message)
{
    struct strlist options = {0};
    strlist_add(&options, "upgrade");
    for (char **header = message->headers.items; header && *header; header += 2)
        if (strcasecmp(header[0], "connection") == 0)
            strlist_split(&options, header[1], ", \t");
    return options;
}

static bool is_listed(const struct strlist *names, const char *name)
{
    STRLIST_EACH (listed, names)
        if (strcasecmp(listed, name) == 0)
            return true;
    return false;
}

/* Ends the head. An upgrade needs its options at the far end, so they are passed on as options. */
static void add_headers(struct buffer *out, const struct http_message *message,
                        const char *rewritten, bool upgrades, const char *connection)
{
    AUTO_STRLIST struct strlist options = list_options(message);
    AUTO_BUFFER struct buffer passed = {0};
    for (char **header = message->headers.items; header && *header; header += 2) {
        bool is_option = is_listed(&options, header[0]) && !is_named(header[0], FRAMING);
        if (is_named(header[0], HOP_BY_HOP) || is_named(header[0], rewritten) ||
            (is_option && !upgrades))
            continue;
        if (is_option)
            buffer_printf(&passed, "%s%s", passed.length ? ", " : "", header[0]);
        buffer_printf(out, "%s: %s\r\n", header[0], header[1]);
    }
    buffer_printf(out, "Via: 1.%u sbxrun\r\n", message->minor_version);
    if (passed.length || connection)
        buffer_printf(out, "Connection: %s\r\n", passed.length ? passed.data : connection);
    buffer_add_string(out, "\r\n");
}

/* An HTTP/1.0 request stays one, so that its answer needs no translating. */
void http_add_request(struct buffer *out, const struct http_message *request,
                      const struct destination *destination, const char *proxy_headers)
{
    struct host_text host = destination_format(destination);
    if (destination->port == (request->is_secure ? 443 : 80))
        *strrchr(host.text, ':') = '\0';
    const char *path = http_path(request), *lead = path[0] == '/' ? "" : "/";
    int length = (int)strcspn(path, "#");
    if (length == 0 && strcmp(request->method, "OPTIONS") == 0)
        lead = proxy_headers ? "" : "*";
    buffer_printf(out, "%s %s%s%s%.*s HTTP/1.%u\r\nHost: %s\r\n%s", request->method,
                  proxy_headers ? "http://" : "", proxy_headers ? host.text : "", lead, length,
                  path, request->minor_version, host.text, proxy_headers ? proxy_headers : "");
    if (request->chunked)
        buffer_add_string(out, "Transfer-Encoding: chunked\r\n");
    else if (request->has_length)
        buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", request->body_left);
    long forwards = http_forwards_left(request);
    if (forwards > 0)
        buffer_printf(out, "Max-Forwards: %ld\r\n", forwards - 1);
    add_headers(out, request,
                forwards > 0 ? FRAMING " host trailer max-forwards" : FRAMING " host trailer",
                request->upgrade, request->keep_alive ? "keep-alive" : "close");
}

void http_add_response(struct buffer *out, const struct http_message *response, bool is_last)
{
    buffer_printf(out, "HTTP/1.1 %03u %s\r\n", response->status, buffer_string(&response->reason));
    add_headers(out, response, "", response->status == HTTP_SWITCHING, is_last ? "close" : NULL);
}

void http_add_own_response(struct buffer *out, const char *status, const char *text)
{
    buffer_printf(out,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\nsbxrun: %s\n",
                  status, strlen("sbxrun: \n") + strlen(text), text);
}
