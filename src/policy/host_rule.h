/* The values of --allow-host, --deny-host, --host-port and --publish. Pure functions.
 *
 *     example.org   *.example.org   *   192.0.2.1   10.0.0.0/8   2001:db8::1   fd00::/8
 *
 * Each may end in :PORT or :LOW-HIGH, with an IPv6 address or network in brackets. */
#pragma once

#include "policy/address.h"
#include "util/error.h"

enum host_rule_kind {
    RULE_NAME,
    RULE_SUBDOMAINS, /* at any depth, but not the name itself */
    RULE_NETWORK,
    RULE_ANY, /* every name and every public address */
};

struct host_rule {
    enum host_rule_kind kind;
    char name[HOST_NAME_SIZE];
    struct network network;
    uint16_t low_port, high_port;
};

int host_rule_parse(const char *text, struct host_rule *rule, struct error *error);
/* Names match only names and networks only addresses: nothing is resolved. */
bool host_rule_matches_host(const struct host_rule *rule, const struct destination *destination);
bool host_rule_matches(const struct host_rule *rule, const struct destination *destination);
bool host_rule_is_loopback(const struct host_rule *rule);
/* As host_rule_matches(), but all names of the loopback count as one. */
bool host_rule_names(const struct host_rule *rule, const struct destination *destination);
/* Whether `wide` allows all that `narrow` does. False if either is not a rule. */
bool host_rule_covers(const char *wide, const char *narrow);
/* The same without regard to ports. */
bool host_rule_covers_hosts(const struct host_rule *wide, const struct host_rule *narrow);

int host_port_parse(const char *text, uint16_t *port, struct error *error);
/* HOSTPORT:PORT, or one port for both. */
int publish_parse(const char *text, uint16_t *host_port, uint16_t *port, struct error *error);

/* What to tell the user about a destination that was refused. */
struct refusal {
    struct host_text what;
    char hint[2 * sizeof(struct host_text) + 64];
};

/* The hint is to remove the rule `denied_by`, or if that is NULL, to allow `to_allow`. */
void refusal_describe(struct refusal *refusal, const struct destination *destination,
                      const char *denied_by, const struct destination *to_allow);
