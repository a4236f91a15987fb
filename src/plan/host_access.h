/* Which network destinations a policy allows. These functions make no system calls. */
#pragma once

#include "policy.h"
#include "policy/http_rule.h"

/* On the sandbox's own loopback. The port lies above the range that the kernel hands out. */
#define PROXY_PORT 61080

struct rule_list {
    struct host_rule *rules;
    struct strlist texts; /* as the user wrote them */
};

/* All zeroes allows nothing. */
struct access {
    struct rule_list allow, deny;
    struct rule_list host_ports; /* each port under each name of the loopback */
    struct http_rule *http;
    size_t http_count;
};

#define AUTO_ACCESS __attribute__((cleanup(access_free)))

int access_init(struct access *access, const struct strlist *allow, const struct strlist *deny,
                const struct strlist *host_ports, struct error *error);
/* The same, and with the HTTP rules, each of which also allows its host. */
int access_from_policy(struct access *access, const struct policy *policy, struct error *error);
void access_allow_host(struct access *access, const char *rule);
void access_free(struct access *access);

/* The first check, made before a name is resolved: even a look-up would carry data out. Port 0
 * asks whether any port of the host is allowed. */
bool access_allows(const struct access *access, const struct destination *destination,
                   struct refusal *refusal);
/* The second check, for each address of an allowed name. */
bool access_allows_resolved(const struct access *access, const struct destination *named,
                            const struct address *address, struct refusal *refusal);
bool access_is_host_port(const struct access *access, const struct destination *destination);
/* Whether no rule mentions the host, at any port, and it is not known to be a private one. */
bool access_is_silent_on(const struct access *access, const struct destination *destination);

/* One rule restricts all ports of its host. On the loopback, each port is a host of its own. */
bool access_has_http_rules(const struct access *access, const struct destination *destination);
/* `target` is canonical. */
bool access_allows_request(const struct access *access, const struct destination *destination,
                           const char *method, const char *target);
bool access_allows_any_of(const struct access *access, const struct host_rule *hosts);
/* Fewer HTTP rules can allow more: a host that loses its last one gets any request. */
int policy_check_http_rules_kept(const struct policy *before, const struct policy *after,
                                 struct error *error);
