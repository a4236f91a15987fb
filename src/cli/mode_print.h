/* The option table as a JSON Schema (policy_schema.c) and as shell completions (completions.c). */
#pragma once

#include "util/buffer.h"

/* Compact JSON. */
void describe_schema(struct buffer *out);
/* `shell` is bash, zsh or fish. */
void describe_completions(struct buffer *out, const char *shell);
/* On standard error, for a person who gave no arguments. Returns the exit status. */
int print_brief_usage(void);
