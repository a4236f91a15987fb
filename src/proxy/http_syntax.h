/* Splits one HTTP/1 message into its parts, with llhttp or with http-parser, whichever the build
 * chose (tools/make/http.mk). What the parts mean, and what is refused, is up to http.c. */
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum http_kind { HTTP_KIND_REQUEST, HTTP_KIND_RESPONSE, HTTP_KIND_BODILESS_RESPONSE };
enum http_part {
    HTTP_PART_TARGET,
    HTTP_PART_REASON,
    HTTP_PART_NAME,
    HTTP_PART_VALUE,
    HTTP_PART_BODY
};

/* A part may come in several pieces. An empty value comes as one empty piece. */
typedef void http_part_handler(void *context, enum http_part part, const char *bytes,
                               size_t length);

struct http_head {
    const char *method;
    unsigned status, major_version, minor_version;
    bool keep_alive, upgrade, chunked, has_length, has_encoding;
    uint64_t length;
};

/* What has been read so far. It starts as all zeroes, but for the first three members. */
struct http_syntax {
    enum http_kind kind;
    http_part_handler *on_part;
    void *context;
    bool head_done, body_done;
    struct http_head head; /* once head_done */
    const char *problem;   /* why the bytes are not HTTP */
    bool unknown_method;   /* is that problem */
    void *parser;          /* the library's own state, for free() */
};

int http_syntax_load(struct error *error);
/* Returns how many of the bytes it took. It stops after the head, and again after a chunked body.
 * `length` is not 0, and `syntax` does not move between calls. */
size_t http_syntax_feed(struct http_syntax *syntax, const char *bytes, size_t length);
