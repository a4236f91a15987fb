/* Compares short texts that are much alike, as most edited files are, without starting a process.
 */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Adds the hunks of a shortest unified diff. Returns false, and adds nothing, if the texts have too
 * many lines or differences for that to be quick. */
bool edits_add_hunks(struct buffer *out, const struct buffer *old, const struct buffer *new);
/* Adds one line of a hunk. `length` counts the newline, if there is one. */
void edits_add_line(struct buffer *out, char sign, const char *line, size_t length);
/* Adds the line that starts a hunk. Lines are counted from 0. */
void edits_add_header(struct buffer *out, size_t old_start, size_t old_count, size_t new_start,
                      size_t new_count);
