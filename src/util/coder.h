/* Packs a struct for another process of the same sbxrun. One function both writes and reads each
 * struct, so the two directions cannot disagree. */
#pragma once

#include "util/buffer.h"
#include "util/strlist.h"

struct coder {
    struct buffer *out; /* NULL when reading */
    const char *in;
    size_t left;
    bool cut_short;
};

/* Reading needs an empty destination, and leaves it alone once the input has run out. */
void code_bytes(struct coder *coder, void *bytes, size_t size);
void code_text(struct coder *coder, char **text);
void code_list(struct coder *coder, struct strlist *list);
void code_buffer(struct coder *coder, struct buffer *buffer);

#define CODE_VALUE(coder, value) code_bytes(coder, &(value), sizeof(value))
