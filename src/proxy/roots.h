/* The certificate authorities that the caller trusts: the system's, and those that the caller's
 * variables name. They are read while the proxy may still open files. */
#pragma once

#include "util/buffer.h"

struct roots {
    struct buffer *certificates; /* in DER, the system's first */
    size_t count, system_count;
};

/* Files that are missing or unreadable are passed over, as TLS libraries do. */
void roots_read(struct roots *roots);
/* Adds each certificate in the text that is not there yet. Keys and all else are left out. */
void roots_add_pem(struct roots *roots, const char *text);
void roots_free(struct roots *roots);
