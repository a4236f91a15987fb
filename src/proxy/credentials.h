/* The credentials that the proxy holds, and how they get into a request. No I/O. */
#pragma once

#include "policy/host_rule.h"
#include "proxy/echo_mask.h"
#include "proxy/http.h"

struct credential {
    char *rule, *value, *placeholder;
    struct host_rule host;
    bool is_revoked; /* it is still masked, since its server may remember it */
};

/* All zeroes is an empty set. */
struct credentials {
    struct credential *items;
    size_t count;
};

/* Revokes those that are not in `rules`, which are valid. `values` are NAME=VALUE. */
void credentials_replace(struct credentials *credentials, const struct strlist *rules,
                         const struct strlist *values);
void credentials_free(struct credentials *credentials);
/* Whether the host has a credential, or has had one. */
bool credentials_name_host(const struct credentials *credentials, const struct destination *host);
bool credentials_have_rule(const struct credentials *credentials, const char *rule);

/* Swaps the placeholders of the host's credentials for their values, and adds their rules to
 * `used`. Adds to `mask` all that the response must not show. */
void credentials_apply(const struct credentials *credentials, const struct destination *host,
                       struct http_message *request, struct echo_mask *mask, struct strlist *used);
