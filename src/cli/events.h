/* The lines of --events, except for the result. Each function adds one whole line. */
#pragma once

#include "job/result.h"

void event_add_start(struct buffer *line);
void event_add_output(struct buffer *line, enum stream stream, const char *bytes, size_t length,
                      bool base64);
void event_add_denial(struct buffer *line, const struct denial *denial);
/* For --attach: this much output is no longer kept. */
void event_add_omitted(struct buffer *line, uint64_t bytes);
