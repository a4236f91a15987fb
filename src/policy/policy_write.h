/* Writes a policy as JSON. */
#pragma once

#include "policy/settings.h"
#include "util/buffer.h"

/* Adds an object with every key, which reads back as the same policy. */
void policy_write(struct buffer *out, const char *key, const struct policy *policy);
void policy_write_value(struct buffer *out, const char *key, const struct policy *policy,
                        const struct option *option);
/* Adds an object with only the keys that were given. */
void settings_write(struct buffer *out, const char *key, const struct settings *settings);
/* Fails if a value is not UTF-8, and so would not survive being written. */
int policy_check_writable(const struct policy *policy, struct error *error);
