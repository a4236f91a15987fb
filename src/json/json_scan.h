/* The strict JSON scanner behind json.h. Only json.c uses it. */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>

/* Where a value stands in the text. */
struct json_span {
    size_t start, length;
    size_t key_start; /* of a member */
    unsigned line;
};

struct json_outline {
    struct json_span *spans; /* of every value, in the order in which they begin */
    size_t count, capacity;
    /* The text for cJSON. Each number is 0, since some of its versions refuse long numbers, and
     * \u0000 is JSON_NUL_SUBSTITUTE. */
    struct buffer sanitized;
    /* The caller sets this to a copy of the text to allow comments and trailing commas. They are
     * overwritten with spaces there, so every value keeps its offset. */
    char *blanked;
};

/* An overlong NUL, which no valid UTF-8 holds. */
#define JSON_NUL_SUBSTITUTE "\xC0\x80"

/* With no `outline` it checks the grammar alone. */
int json_scan(const char *text, size_t length, struct json_outline *outline, struct error *error);
void json_outline_free(struct json_outline *outline);
