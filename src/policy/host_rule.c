#include "policy/host_rule.h"

#include "util/memory.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>

static int parse_ports(const char *text, struct host_rule *rule, struct error *error)
{
    const char *dash = strchr(text, '-');
    rule->low_port = port_parse(text, strcspn(text, "-"));
    rule->high_port = dash ? port_parse(dash + 1, strlen(dash + 1)) : rule->low_port;
    if (rule->low_port == 0 || rule->high_port < rule->low_port)
        return fail(error, "the port must be from 1 to 65535, or a range such as 8000-8100");
    return 0;
}

/* Cuts `text` into the host, which it returns, and the ports. */
static char *split_ports(char *text, char **ports)
{
    char *bracket = strchr(text, ']'), *colon = strchr(text, ':');
    *ports = NULL;
    if (text[0] == '[' && bracket && (bracket[1] == ':' || bracket[1] == '\0')) {
        *ports = bracket[1] ? bracket + 2 : NULL;
        *bracket = '\0';
        return text + 1;
    }
    if (colon && colon == strrchr(text, ':')) {
        *ports = colon + 1;
        *colon = '\0';
    }
    return text;
}

static int parse_network(char *host, struct network *network, struct error *error)
{
    const char *address = strsep(&host, "/"), *bits_text = host;
    if (!address_parse(address, &network->base))
        return fail(error, "not an address or a network (write 192.0.2.1, 10.0.0.0/8 or "
                           "[2001:db8::1]:443; a host has no path)");
    unsigned most = strchr(address, ':') ? 128 : 32;
    unsigned bits = bits_text ? port_parse(bits_text, strlen(bits_text)) : most;
    if (bits > most || (bits == 0 && strcmp(bits_text, "0") != 0))
        return fail(error, "the prefix length must be from 0 to %u", most);
    network->prefix = 128 - most + bits;
    for (unsigned bit = network->prefix; bit < 128; bit++)
        network->base.bytes[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
    return 0;
}

static int parse_host(char *host, struct host_rule *rule, struct error *error)
{
    if (strcmp(host, "*") == 0) {
        rule->kind = RULE_ANY;
        return 0;
    }
    if (strpbrk(host, ":/") || address_parse(host, &rule->network.base)) {
        rule->kind = RULE_NETWORK;
        return parse_network(host, &rule->network, error);
    }
    rule->kind = starts_with(host, "*.") ? RULE_SUBDOMAINS : RULE_NAME;
    const char *name = rule->kind == RULE_SUBDOMAINS ? host + 2 : host;
    struct destination named = {0};
    if (name[0] == '.' || strchr(name, '*'))
        return fail(error, "a wildcard must be the whole first label, as in *.example.org");
    if (!destination_set_host(&named, name, strlen(name)))
        return fail(error, "not a host name or an address (give one host to a rule, and an "
                           "international name in its xn-- form)");
    if (!named.name[0])
        return fail(error, "an ambiguous address (write %s if that is what it means)",
                    address_format(&named.address).text);
    memcpy(rule->name, named.name, sizeof rule->name);
    return 0;
}

int host_rule_parse(const char *text, struct host_rule *rule, struct error *error)
{
    *rule = (struct host_rule){.low_port = 1, .high_port = UINT16_MAX};
    if (strstr(text, "://"))
        return fail(error, "a URL is not a host (write the host alone, as in example.org:443)");
    AUTO_FREE char *copy = copy_string(text);
    char *ports, *host = split_ports(copy, &ports);
    if (parse_host(host, rule, error) < 0)
        return -1;
    return ports ? parse_ports(ports, rule, error) : 0;
}

static bool is_subdomain(const char *name, const char *domain)
{
    size_t length = strlen(name), domain_length = strlen(domain);
    return length > domain_length && name[length - domain_length - 1] == '.' &&
           ends_with(name, domain);
}

bool host_rule_matches_host(const struct host_rule *rule, const struct destination *destination)
{
    switch (rule->kind) {
    case RULE_NAME:
        return strcmp(destination->name, rule->name) == 0;
    case RULE_SUBDOMAINS:
        return is_subdomain(destination->name, rule->name);
    case RULE_NETWORK:
        return !destination->name[0] && network_contains(&rule->network, &destination->address);
    case RULE_ANY:
        return destination->name[0] || address_is_public(&destination->address);
    }
    return false;
}

bool host_rule_matches(const struct host_rule *rule, const struct destination *destination)
{
    return destination->port >= rule->low_port && destination->port <= rule->high_port &&
           host_rule_matches_host(rule, destination);
}

bool host_rule_is_loopback(const struct host_rule *rule)
{
    return rule->kind == RULE_NETWORK
               ? address_is_loopback(&rule->network.base)
               : rule->kind == RULE_NAME && strcmp(rule->name, "localhost") == 0;
}

bool host_rule_names(const struct host_rule *rule, const struct destination *destination)
{
    return destination->port >= rule->low_port && destination->port <= rule->high_port &&
           (host_rule_matches_host(rule, destination) ||
            (host_rule_is_loopback(rule) && destination_is_loopback(destination)));
}

bool host_rule_covers_hosts(const struct host_rule *wide, const struct host_rule *narrow)
{
    bool same = wide->kind == narrow->kind && strcmp(wide->name, narrow->name) == 0;
    switch (wide->kind) {
    case RULE_NAME:
        return same;
    case RULE_SUBDOMAINS:
        return same || is_subdomain(narrow->name, wide->name);
    case RULE_NETWORK:
        return same && wide->network.prefix <= narrow->network.prefix &&
               network_contains(&wide->network, &narrow->network.base);
    case RULE_ANY:
        return narrow->kind != RULE_NETWORK || network_is_public(&narrow->network);
    }
    return false;
}

bool host_rule_covers(const char *wide, const char *narrow)
{
    struct host_rule outer, inner;
    struct error ignored;
    return host_rule_parse(wide, &outer, &ignored) == 0 &&
           host_rule_parse(narrow, &inner, &ignored) == 0 && outer.low_port <= inner.low_port &&
           outer.high_port >= inner.high_port && host_rule_covers_hosts(&outer, &inner);
}

int host_port_parse(const char *text, uint16_t *port, struct error *error)
{
    *port = port_parse(text, strlen(text));
    return *port ? 0 : fail(error, "the port must be from 1 to 65535");
}

int publish_parse(const char *text, uint16_t *host_port, uint16_t *port, struct error *error)
{
    const char *colon = strchr(text, ':');
    *host_port = port_parse(text, strcspn(text, ":"));
    *port = colon ? port_parse(colon + 1, strlen(colon + 1)) : *host_port;
    if (!*host_port || !*port)
        return fail(error, "expected HOSTPORT:PORT, each from 1 to 65535, as in 8080:80");
    return 0;
}

void refusal_describe(struct refusal *refusal, const struct destination *destination,
                      const char *denied_by, const struct destination *to_allow)
{
    char *hint = refusal->hint;
    struct host_text host = destination_format(to_allow);
    refusal->what = destination_format(destination);
    if (denied_by)
        snprintf(hint, sizeof refusal->hint, "remove --deny-host '%.270s'", denied_by);
    else if (!destination->name[0] && address_is_loopback(&destination->address))
        snprintf(hint, sizeof refusal->hint, "--host-port %u", destination->port);
    else
        snprintf(hint, sizeof refusal->hint,
                 host.text[0] == '[' ? "--allow-host '%s'" : "--allow-host %s", host.text);
}
