/* What a request must pass on its way to a host that has a credential or an HTTP rule. No I/O. */
#pragma once

#include "plan/host_access.h"
#include "proxy/http.h"

/* Whether a name from the client, in TLS or in a Host header, means the host that was checked. If
 * so, `site` is that host in the client's spelling. */
bool name_means_host(const char *name, size_t length, const struct destination *host,
                     struct destination *site);
/* For a request in a tunnel to `host`: whether it has one Host header, and that means the same. */
bool request_names_host(const struct http_message *request, const struct destination *host,
                        struct destination *site);
bool request_is_allowed(const struct access *access, const struct http_message *request,
                        const struct destination *site, struct refusal *refusal);
/* Describes the request as refused, with a reason in place of a flag that would allow it. */
void request_refuse(struct refusal *refusal, const struct http_message *request,
                    const struct destination *site, const char *reason);
