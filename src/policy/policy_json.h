/* Reads a policy from JSON. */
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
