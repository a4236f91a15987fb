/* What --grant and --revoke make of a running sandbox's policy. */
#pragma once

#include "policy.h"
#include "util/buffer.h"

/* The flags that they take, separated by spaces. */
#define CHANGEABLE_FLAGS "allow-host deny-host host-port publish allow-http credential"

/* Both change `policy` even if they fail, so give them a copy. */
int policy_grant(struct policy *policy, const struct policy *rules, struct error *error);
int policy_revoke(struct policy *policy, const struct policy *rules, struct error *error);
void policy_replace_rules(struct policy *policy, const struct policy *from);
/* Writes one JSON member for each flag that has values. */
void policy_put_rules(struct buffer *out, const struct policy *policy);

/* Updates the variables of the commands that start from now on. `values` has NAME=VALUE for each
 * credential. See plan/trust.h for `trust_parent`. */
void environment_follow_rules(struct strlist *environment, const struct policy *before,
                              const struct policy *after, const struct strlist *values,
                              const char *trust_parent);
