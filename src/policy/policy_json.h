/* A policy as JSON: reading objects, and writing them. */
#pragma once

#include "json.h"
#include "policy/settings.h"

/* Reads the object at `*place` into empty `settings`, and on failure leaves `*place` at the value
 * at fault. A key whose value is null counts as absent, and the space-separated `other_keys` are
 * the caller's to read. */
int settings_read_at(struct settings *settings, const cJSON **place, const char *other_keys,
                     struct error *error);
/* The policy that JSON text stands for. Free `policy` whatever it returns. */
int policy_read(struct policy *policy, const char *text, size_t length, struct error *error);

/* Adds an object with every key, which reads back as the same policy. */
void policy_write(struct buffer *out, const char *key, const struct policy *policy);
void policy_write_value(struct buffer *out, const char *key, const struct policy *policy,
                        const struct option *option);
/* Adds an object with only the keys that were given. */
void settings_write(struct buffer *out, const char *key, const struct settings *settings);
/* Fails if a value is not UTF-8, and so would not survive being written. */
int policy_check_writable(const struct policy *policy, struct error *error);
