/* The caller's own proxy, from http_proxy, https_proxy, all_proxy and no_proxy. No I/O. */
#pragma once

#include "policy/host_rule.h"
#include "util/strlist.h"

struct upstream {
    struct destination server; /* port 0 if there is none */
    bool socks, has_tls;
    char *user, *password; /* NULL without a login */
    char *http_headers;    /* the login as header lines; may be empty */
};

struct upstreams {
    struct upstream plain, tunnel; /* for plain HTTP requests, and for everything else */
    struct host_rule *bypass;
    size_t bypass_count;
};

/* Call upstreams_free() even if it fails. */
int upstreams_init(struct upstreams *upstreams, char *const *environment, struct error *error);
void upstreams_free(struct upstreams *upstreams);
/* NULL means a direct connection. */
const struct upstream *upstream_for(const struct upstreams *upstreams,
                                    const struct destination *destination, bool plain_http);
