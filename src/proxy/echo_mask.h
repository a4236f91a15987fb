/* Turns a credential back into its placeholder in what a server sends. No I/O. */
#pragma once

#include "util/strlist.h"

#include <stdint.h>

/* All zeroes masks nothing. */
struct echo_mask {
    struct strlist pairs; /* secret, replacement, secret, replacement, ... */
    size_t longest;
    bool is_in_secret[256];

    /* The filter that comes before the search. */
    uint64_t *hashes;
    size_t hash_count;
    uint8_t *bitmap; /* a bit for the top of each hash */
    size_t stride;
    bool has_short_secret; /* which the filter cannot find */
};

/* Also masks the value's forms in base64, in a URL and in JSON. Both have the same length. */
void echo_mask_add(struct echo_mask *mask, const char *value, const char *placeholder);
/* Adds a longer text that holds one of those forms. What is added last is looked for first. */
void echo_mask_add_exact(struct echo_mask *mask, const char *secret, const char *replacement);
void echo_mask_free(struct echo_mask *mask);

/* Masks the bytes in place, and returns how many of them can be passed on. Unless `is_last`, the
 * others must be given again, in front of those that follow. */
size_t echo_mask_apply(const struct echo_mask *mask, char *bytes, size_t length, bool is_last);
