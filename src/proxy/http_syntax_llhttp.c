/* http_syntax.h with llhttp. */
#include "proxy/http_syntax.h"

#include "util/library.h"
#include "util/memory.h"

#include <llhttp.h>

#define SYMBOLS(X)                                                                                 \
    X(llhttp_init)                                                                                 \
    X(llhttp_execute)                                                                              \
    X(llhttp_resume)                                                                               \
    X(llhttp_should_keep_alive)                                                                    \
    X(llhttp_method_name)                                                                          \
    X(llhttp_set_lenient_optional_cr_before_lf)
LAZY_LIBRARY(lib, LIBRARY_HTTP_PARSER, SYMBOLS)

int http_syntax_load(struct error *error)
{
    return lib_load(error);
}

#define PART_CALLBACK(name, part)                                                                  \
    static int name(llhttp_t *parser, const char *bytes, size_t length)                            \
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

static int on_head(llhttp_t *parser)
{
    struct http_syntax *syntax = parser->data;
    if (syntax->kind == HTTP_KIND_BODILESS_RESPONSE)
        parser->flags |= F_SKIPBODY;
    syntax->head = (struct http_head){.method = lib.llhttp_method_name(parser->method),
                                      .status = parser->status_code,
                                      .major_version = parser->http_major,
                                      .minor_version = parser->http_minor,
                                      .keep_alive = lib.llhttp_should_keep_alive(parser),
                                      .upgrade = parser->upgrade,
                                      .chunked = parser->flags & F_CHUNKED,
                                      .has_length = parser->flags & F_CONTENT_LENGTH,
                                      .has_encoding = parser->flags & F_TRANSFER_ENCODING,
                                      .length = parser->content_length};
    syntax->head_done = true;
    /* A response's chunks pass as they came, so their lines must end in CRLF. */
    lib.llhttp_set_lenient_optional_cr_before_lf(parser, false);
    return HPE_PAUSED;
}

static int on_end(llhttp_t *parser)
{
    ((struct http_syntax *)parser->data)->body_done = true;
    return HPE_PAUSED;
}

static llhttp_t *new_parser(struct http_syntax *syntax)
{
    static const llhttp_settings_t settings = {.on_url = on_target,
                                               .on_status = on_reason,
                                               .on_header_field = on_name,
                                               .on_header_value = on_value,
                                               .on_headers_complete = on_head,
                                               .on_body = on_body,
                                               .on_message_complete = on_end};
    llhttp_t *parser = allocate(sizeof *parser);
    lib.llhttp_init(parser, syntax->kind == HTTP_KIND_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE,
                    &settings);
    parser->data = syntax;
    /* Some small servers end their lines with a bare LF. That is safe in a head, which is written
     * afresh. */
    lib.llhttp_set_lenient_optional_cr_before_lf(parser, syntax->kind != HTTP_KIND_REQUEST);
    return parser;
}

size_t http_syntax_feed(struct http_syntax *syntax, const char *bytes, size_t length)
{
    if (!syntax->parser)
        syntax->parser = new_parser(syntax);
    llhttp_t *parser = syntax->parser;
    llhttp_errno_t status = lib.llhttp_execute(parser, bytes, length);
    if (status == HPE_OK)
        return length;
    if (status == HPE_PAUSED) {
        lib.llhttp_resume(parser);
        return (size_t)(parser->error_pos - bytes);
    }
    syntax->problem = parser->reason;
    syntax->unknown_method = status == HPE_INVALID_METHOD;
    return 0;
}
