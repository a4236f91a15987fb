/* Keeps the head and the tail of a stream in bounded memory, with secrets masked. */
#pragma once

#include "base/buffer.h"
#include "base/strlist.h"

#include <stdint.h>

#define SECRET_MASK "[secret]"

struct capture {
    uint64_t limit, total;
    struct buffer head;
    char *tail; /* a ring, made when the head is full */
};

/* All zeroes but `limit` is an empty capture. */
void capture_add(struct capture *capture, const char *bytes, size_t length);
/* Moves what was kept to `out`, and returns whether anything was left out. */
bool capture_finish(struct capture *capture, struct buffer *out);

/* Moves text from `pending` to `out`, masked. Unless it is the last, it leaves behind what could
 * still become a secret or a whole character. */
void mask_secrets(const struct strlist *secrets, struct buffer *pending, bool is_last,
                  struct buffer *out);
/* Returns an allocated copy. */
char *masked_string(const struct strlist *secrets, const char *text);
