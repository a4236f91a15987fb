/* http_syntax.h with http-parser, for systems that have no llhttp. */
#include "proxy/http_syntax.h"

#include "util/library.h"
#include "util/memory.h"

#include <http_parser.h>

#define SYMBOLS(X)                                                                                 \
    X(http_parser_init)                                                                            \
    X(http_parser_execute)                                                                         \
    X(http_parser_pause) X(http_should_keep_alive) X(http_method_str) X(http_errno_description)
LAZY_LIBRARY(lib, LIBRARY_HTTP_PARSER, SYMBOLS)

int http_syntax_load(struct error *error)
{
    return lib_load(error);
}

#define PART_CALLBACK(name, part)                                                                  \
    static int name(http_parser *parser, const char *bytes, size_t length)                         \
    {                                                                                              \
        struct http_syntax *syntax = parser->data;                                                 \
        syntax->on_part(syntax->context, part, bytes, length);                                     \
        return 0;                                                                                  \
    }
PART_CALLBACK(on_target, HTTP_PART_TARGET)
PART_CALLBACK(on_reason, HTTP_PART_REASON)
PART_CALLBACK(on_name, HTTP_PART_NAME)
PART_CALLBACK(on_value, HTTP_PART_VALUE)
PART_CALLBACK(on_body, HTTP_PART_BODY)

static int on_head(http_parser *parser)
{
    struct http_syntax *syntax = parser->data;
    if (syntax->kind == HTTP_KIND_BODILESS_RESPONSE)
        parser->flags |= F_SKIPBODY;
    syntax->head = (struct http_head){.method = lib.http_method_str(parser->method),
                                      .status = parser->status_code,
                                      .major_version = parser->http_major,
                                      .minor_version = parser->http_minor,
                                      .keep_alive = lib.http_should_keep_alive(parser),
                                      .upgrade = parser->upgrade,
                                      .chunked = parser->flags & F_CHUNKED,
                                      .has_length = parser->flags & F_CONTENTLENGTH,
                                      .has_encoding = parser->uses_transfer_encoding,
                                      .length = parser->content_length};
    syntax->head_done = true;
    lib.http_parser_pause(parser, 1);
    return 0;
}

static int on_end(http_parser *parser)
{
    ((struct http_syntax *)parser->data)->body_done = true;
    lib.http_parser_pause(parser, 1);
    return 0;
}

static size_t execute(struct http_syntax *syntax, const char *bytes, size_t length)
{
    static const http_parser_settings settings = {.on_url = on_target,
                                                  .on_status = on_reason,
                                                  .on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head,
                                                  .on_body = on_body,
                                                  .on_message_complete = on_end};
    http_parser *parser = syntax->parser;
    size_t used = lib.http_parser_execute(parser, &settings, bytes, length);
    if (parser->http_errno == HPE_PAUSED) {
        lib.http_parser_pause(parser, 0);
    } else if (parser->http_errno != HPE_OK) {
        syntax->problem = lib.http_errno_description(parser->http_errno);
        syntax->unknown_method = parser->http_errno == HPE_INVALID_METHOD;
    }
    return used;
}

size_t http_syntax_feed(struct http_syntax *syntax, const char *bytes, size_t length)
{
    if (!syntax->parser) {
        http_parser *parser = syntax->parser = allocate(sizeof *parser);
        lib.http_parser_init(parser,
                             syntax->kind == HTTP_KIND_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
        parser->data = syntax;
    }
    bool in_head = !syntax->head_done;
    size_t used = execute(syntax, bytes, length);
    if (in_head && syntax->head_done) /* the parser paused before the head's last byte */
        used += execute(syntax, bytes + used, 1);
    return used;
}
