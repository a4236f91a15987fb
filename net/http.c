#include "net/http.h"

#include "base/library.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <http_parser.h>
#include <inttypes.h>
#include <string.h>

/* Each costs far more memory than its three bytes, and that is outside the sandbox's limits. */
#define MAX_HEADERS 256

#define SYMBOLS(X)                                                                                 \
    X(http_parser_init)                                                                            \
    X(http_parser_execute)                                                                         \
    X(http_parser_pause) X(http_should_keep_alive) X(http_method_str) X(http_errno_description)
#define SPELL(number) #number
#define SONAME(major, minor) "libhttp_parser.so." SPELL(major) "." SPELL(minor)
LAZY_LIBRARY(parsing, SONAME(HTTP_PARSER_VERSION_MAJOR, HTTP_PARSER_VERSION_MINOR), SYMBOLS)

struct http_reader {
    http_parser parser;
    enum http_kind kind;
    struct buffer name, value; /* of the header being read */
    bool in_value;
    struct buffer *chunks;
};

int http_load(struct error *error)
{
    return parsing_load(error);
}

void http_message_free(struct http_message *message)
{
    if (message->reader) {
        buffer_free(&message->reader->name);
        buffer_free(&message->reader->value);
    }
    free(message->reader);
    buffer_free(&message->target);
    strlist_free(&message->headers);
    *message = (struct http_message){0};
}

static void finish_header(struct http_message *message)
{
    struct http_reader *reader = message->reader;
    if (reader->in_value && message->headers.count / 2 == MAX_HEADERS) {
        message->problem = "more than 256 headers";
    } else if (reader->in_value && reader->kind == HTTP_KIND_REQUEST) {
        strlist_add(&message->headers, buffer_string(&reader->name));
        strlist_add(&message->headers, buffer_string(&reader->value));
    }
    buffer_free(&reader->name);
    buffer_free(&reader->value);
    reader->in_value = false;
}

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    buffer_add(&message->target, bytes, length);
    return 0;
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (message->head_done) /* a trailer */
        return 0;
    if (message->reader->in_value)
        finish_header(message);
    buffer_add(&message->reader->name, bytes, length);
    return 0;
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (message->head_done)
        return 0;
    buffer_add(&message->reader->value, bytes, length);
    message->reader->in_value = true;
    return 0;
}

static uint64_t body_length(const http_parser *parser)
{
    if ((parser->flags & F_CONTENTLENGTH) && !parser->uses_transfer_encoding)
        return parser->content_length;
    return parser->type == HTTP_REQUEST ? 0 : HTTP_UNTIL_CLOSE;
}

static int on_head(http_parser *parser)
{
    struct http_message *message = parser->data;
    finish_header(message);
    unsigned status = message->status = parser->status_code;
    bool bodiless = message->reader->kind == HTTP_KIND_BODILESS_RESPONSE || status / 100 == 1 ||
                    status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;
    if (bodiless)
        parser->flags |= F_SKIPBODY;
    message->method = parsing.http_method_str(parser->method);
    message->minor_version = parser->http_minor > 0;
    message->keep_alive = parsing.http_should_keep_alive(parser);
    message->upgrade = parser->upgrade;
    message->chunked = !bodiless && (parser->flags & F_CHUNKED);
    message->body_left = bodiless || message->chunked ? 0 : body_length(parser);
    message->head_done = true;
    parsing.http_parser_pause(parser, 1);
    return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct http_reader *reader = ((struct http_message *)parser->data)->reader;
    if (length && reader->kind == HTTP_KIND_REQUEST) {
        buffer_printf(reader->chunks, "%zx\r\n", length);
        buffer_add(reader->chunks, bytes, length);
        buffer_add_string(reader->chunks, "\r\n");
    }
    return 0;
}

static int on_end(http_parser *parser)
{
    struct http_message *message = parser->data;
    message->body_done = true;
    parsing.http_parser_pause(parser, 1);
    return 0;
}

static size_t feed(struct http_message *message, const char *bytes, size_t length)
{
    static const http_parser_settings settings = {.on_url = on_target,
                                                  .on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head,
                                                  .on_body = on_body,
                                                  .on_message_complete = on_end};
    if (length == 0 || message->problem) /* the parser takes an empty run for the end of input */
        return 0;
    http_parser *parser = &message->reader->parser;
    size_t used = parsing.http_parser_execute(parser, &settings, bytes, length);
    if (parser->http_errno == HPE_PAUSED)
        parsing.http_parser_pause(parser, 0);
    else if (parser->http_errno != HPE_OK)
        message->problem = parsing.http_errno_description(parser->http_errno);
    return used;
}

static bool has_control(const char *text, const char *but)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && !strchr(but, *text))
            return true;
    return false;
}

/* What the parser lets pass, and another might read differently. */
static const char *find_ambiguity(const struct http_message *request)
{
    if (request->reader->parser.http_major != 1)
        return "only HTTP/1 is served";
    if (request->reader->parser.method == HTTP_TRACE) /* it would echo an upstream proxy's login */
        return "TRACE is not served";
    if (has_control(buffer_string(&request->target), ""))
        return "a control character in the URL";
    for (size_t i = 0; i < request->headers.count; i += 2) {
        const char *name = request->headers.items[i], *value = request->headers.items[i + 1];
        if (strchr(name, ' ') || has_control(name, "") || has_control(value, "\t"))
            return "a stray character in a header";
        if (strcasecmp(name, "transfer-encoding") == 0 &&
            (strcasecmp(value, "chunked") != 0 || !request->chunked || !request->minor_version))
            return "the only transfer encoding served is chunked, in HTTP/1.1";
    }
    return NULL;
}

enum http_progress http_read_head(struct http_message *message, enum http_kind kind,
                                  const struct buffer *in)
{
    if (!message->reader) {
        message->reader = allocate(sizeof *message->reader);
        message->reader->kind = kind;
        parsing.http_parser_init(&message->reader->parser,
                                 kind == HTTP_KIND_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
        message->reader->parser.data = message;
    }
    const char *bytes = buffer_string(in);
    size_t available = in->length < HTTP_MAX_HEAD ? in->length : HTTP_MAX_HEAD;
    message->head_length +=
        feed(message, bytes + message->head_length, available - message->head_length);
    if (message->head_done) /* the parser paused before the head's last byte */
        message->head_length += feed(message, bytes + message->head_length, 1);
    else if (available == HTTP_MAX_HEAD)
        message->problem = "the headers are longer than 64 KiB";
    if (message->head_done && !message->problem && kind == HTTP_KIND_REQUEST)
        message->problem = find_ambiguity(message);
    return message->problem ? HTTP_BAD : message->head_done ? HTTP_DONE : HTTP_MORE;
}

enum http_progress http_move_chunks(struct http_message *message, struct buffer *in,
                                    struct buffer *out)
{
    if (message->body_done)
        return HTTP_DONE;
    message->reader->chunks = out;
    size_t used = feed(message, in->data, in->length);
    if (message->reader->kind != HTTP_KIND_REQUEST)
        buffer_add(out, buffer_string(in), used);
    else if (message->body_done)
        buffer_add_string(out, "0\r\n\r\n");
    buffer_consume(in, used);
    return message->problem ? HTTP_BAD : message->body_done ? HTTP_DONE : HTTP_MORE;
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
    if (!host) {
        request->problem = "this is a proxy: ask for a whole http:// URL, or use CONNECT";
        return false;
    }
    const char *end = host + strcspn(host, "/?#"), *at = memrchr(host, '@', (size_t)(end - host));
    host = at ? at + 1 : host;
    const char *colon = memrchr(host, ':', (size_t)(end - host));
    if (colon && end[-1] != ']') {
        destination->port = port_parse(colon + 1, (size_t)(end - colon - 1));
        end = colon;
    } else {
        destination->port = http_is_connect(request) ? 0 : 80;
    }
    if (destination->port && destination_set_host(destination, host, (size_t)(end - host)))
        return true;
    request->problem = "not a valid host and port";
    return false;
}

static bool is_rewritten(const char *name)
{
    static const char *const names[] = {"host",       "content-length",   "transfer-encoding",
                                        "connection", "keep-alive",       "te",
                                        "trailer",    "proxy-connection", "proxy-authorization"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

/* "Connection" names the headers that are for the proxy alone. An upgrade needs them passed on. */
static void list_hop_headers(const struct http_message *request, struct strlist *names)
{
    if (request->upgrade)
        return;
    strlist_add(names, "upgrade");
    for (char **header = request->headers.items; header && *header; header += 2)
        if (strcasecmp(header[0], "connection") == 0)
            strlist_split(names, header[1], ", \t");
}

static bool is_listed(const struct strlist *names, const char *name)
{
    STRLIST_EACH (listed, names)
        if (strcasecmp(listed, name) == 0)
            return true;
    return false;
}

void http_add_request(struct buffer *out, const struct http_message *request,
                      const struct destination *destination, const char *proxy_headers)
{
    struct host_text host = destination_format(destination);
    if (destination->port == 80)
        *strrchr(host.text, ':') = '\0';
    const char *authority = authority_of(request), *path = authority + strcspn(authority, "/?#");
    buffer_printf(out, "%s %s%s%s%.*s HTTP/1.%u\r\nHost: %s\r\n%s", request->method,
                  proxy_headers ? "http://" : "", proxy_headers ? host.text : "",
                  path[0] == '/' ? "" : "/", (int)strcspn(path, "#"), path, request->minor_version,
                  host.text, proxy_headers ? proxy_headers : "");
    AUTO_STRLIST struct strlist hop_headers = {0};
    list_hop_headers(request, &hop_headers);
    for (char **header = request->headers.items; header && *header; header += 2)
        if (!is_rewritten(header[0]) && !is_listed(&hop_headers, header[0]))
            buffer_printf(out, "%s: %s\r\n", header[0], header[1]);
    if (request->chunked)
        buffer_add_string(out, "Transfer-Encoding: chunked\r\n");
    else if (request->reader->parser.flags & F_CONTENTLENGTH)
        buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", request->body_left);
    buffer_printf(out, "Connection: %s\r\n\r\n",
                  request->upgrade      ? "Upgrade"
                  : request->keep_alive ? "keep-alive"
                                        : "close");
}

void http_add_error(struct buffer *out, const char *status, const char *text)
{
    buffer_printf(out,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\nsbxrun: %s\n",
                  status, strlen("sbxrun: \n") + strlen(text), text);
}
