/* Decides which network destinations a command may reach.
 *
 * A command could send data out in a DNS query alone, so a name is checked before it is
 * resolved. The owner of an allowed name could point it at the loopback, a private network or a
 * cloud metadata service (server-side request forgery). So each address that the name resolves
 * to is checked again before the connection is made, and must be public unless a rule allows
 * that address. Deny rules are checked first, and also match the IPv4 address inside a NAT64 or
 * 6to4 address.
 *
 * References: OWASP ASVS, requirement 1.3.6; RFC 6052.
 * Tests: tests/network.bats, tests/unit/network_test.c. */
#include "plan/host_access.h"

#include "util/memory.h"
#include "util/text.h"

static int parse_rules(struct rule_list *list, const char *flag, struct error *error)
{
    list->rules = reallocate(NULL, list->texts.count, sizeof *list->rules);
    for (size_t i = 0; i < list->texts.count; i++)
        if (host_rule_parse(list->texts.items[i], &list->rules[i], error) < 0)
            return fail_context(error, "%s %.260s", flag, list->texts.items[i]);
    return 0;
}

int access_init(struct access *access, const struct strlist *allow, const struct strlist *deny,
                const struct strlist *host_ports, struct error *error)
{
    *access = (struct access){0};
    strlist_add_all(&access->allow.texts, allow);
    strlist_add_all(&access->deny.texts, deny);
    STRLIST_EACH (port, host_ports) {
        strlist_printf(&access->host_ports.texts, "localhost:%s", port);
        strlist_printf(&access->host_ports.texts, "127.0.0.1:%s", port);
        strlist_printf(&access->host_ports.texts, "[::1]:%s", port);
    }
    if (parse_rules(&access->allow, "--allow-host", error) == 0 &&
        parse_rules(&access->deny, "--deny-host", error) == 0 &&
        parse_rules(&access->host_ports, "--host-port", error) == 0)
        return 0;
    access_free(access);
    return -1;
}

int access_from_policy(struct access *access, const struct policy *policy, struct error *error)
{
    AUTO_STRLIST struct strlist allow = {0}, ports = {0};
    strlist_add_all(&allow, &policy->allow_host);
    strlist_add_all(&ports, &policy->host_port);
    struct access rules = {.http = reallocate(NULL, policy->allow_http.count, sizeof *rules.http)};
    int status = 0;
    for (; status == 0 && rules.http_count < policy->allow_http.count; rules.http_count++) {
        struct http_rule *rule = &rules.http[rules.http_count];
        if ((status = http_rule_parse(policy->allow_http.items[rules.http_count], rule, error)) < 0)
            continue;
        if (!host_rule_is_loopback(&rule->host))
            strlist_add_once(&allow, rule->host_text);
        else if (rule->host.low_port == rule->host.high_port)
            strlist_printf(&ports, "%u", rule->host.low_port);
    }
    if (status < 0 || access_init(access, &allow, &policy->deny_host, &ports, error) < 0) {
        access_free(&rules);
        return -1;
    }
    access->http = rules.http;
    access->http_count = rules.http_count;
    return 0;
}

void access_allow_host(struct access *access, const char *rule)
{
    struct rule_list *list = &access->allow;
    struct error ignored;
    list->rules = reallocate(list->rules, list->texts.count + 1, sizeof *list->rules);
    if (host_rule_parse(rule, &list->rules[list->texts.count], &ignored) == 0)
        strlist_add(&list->texts, rule);
}

void access_free(struct access *access)
{
    while (access->http_count)
        http_rule_free(&access->http[--access->http_count]);
    free(TAKE(access->http));
    struct rule_list *lists[] = {&access->allow, &access->deny, &access->host_ports};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        free(TAKE(lists[i]->rules));
        strlist_free(&lists[i]->texts);
    }
}

/* The text of the first rule that matches, or NULL. */
static const char *find_rule(const struct rule_list *list, const struct destination *destination)
{
    for (size_t i = 0; i < list->texts.count; i++)
        if (destination->port ? host_rule_matches(&list->rules[i], destination)
                              : host_rule_matches_host(&list->rules[i], destination))
            return list->texts.items[i];
    return NULL;
}

static const char *find_denial(const struct access *access, const struct destination *destination)
{
    struct destination unwrapped = *destination;
    unwrapped.address = address_unwrap(&destination->address);
    for (size_t i = 0; i < access->deny.texts.count; i++) {
        const struct host_rule *rule = &access->deny.rules[i];
        bool every_port = rule->low_port == 1 && rule->high_port == UINT16_MAX;
        bool port = destination->port >= rule->low_port && destination->port <= rule->high_port;
        if ((every_port || port) &&
            (rule->kind == RULE_ANY || host_rule_matches_host(rule, destination) ||
             host_rule_matches_host(rule, &unwrapped)))
            return access->deny.texts.items[i];
    }
    return NULL;
}

bool access_is_host_port(const struct access *access, const struct destination *destination)
{
    return find_rule(&access->host_ports, destination) != NULL;
}

static bool is_allowed(const struct access *access, const struct destination *destination)
{
    return find_rule(&access->allow, destination) || access_is_host_port(access, destination);
}

bool access_allows(const struct access *access, const struct destination *destination,
                   struct refusal *refusal)
{
    const char *denied_by = find_denial(access, destination);
    if (!denied_by && is_allowed(access, destination))
        return true;
    /* The hint names a port for an address, and where the user has named ports for this host. */
    struct destination host = *destination;
    host.port = 0;
    bool with_port = !host.name[0] || is_allowed(access, &host);
    refusal_describe(refusal, destination, denied_by, with_port ? destination : &host);
    return false;
}

bool access_allows_resolved(const struct access *access, const struct destination *named,
                            const struct address *address, struct refusal *refusal)
{
    struct destination resolved = {.address = *address, .port = named->port};
    const char *denied_by = find_denial(access, &resolved);
    if (!denied_by && (address_is_public(address) || is_allowed(access, &resolved)))
        return true;
    refusal_describe(refusal, named, denied_by, &resolved);
    return false;
}

bool access_is_silent_on(const struct access *access, const struct destination *destination)
{
    struct destination host = *destination;
    host.port = 0;
    bool is_private = host.name[0]
                          ? destination_is_loopback(&host) || ends_with(host.name, ".localhost")
                          : !address_is_public(&host.address);
    return !is_private && !is_allowed(access, &host) && !find_rule(&access->deny, &host) &&
           !find_denial(access, destination);
}

bool access_has_http_rules(const struct access *access, const struct destination *destination)
{
    for (size_t i = 0; i < access->http_count; i++) {
        const struct host_rule *host = &access->http[i].host;
        if (destination_is_loopback(destination) ? host_rule_names(host, destination)
                                                 : host_rule_matches_host(host, destination))
            return true;
    }
    return false;
}

bool access_allows_request(const struct access *access, const struct destination *destination,
                           const char *method, const char *target)
{
    for (size_t i = 0; i < access->http_count; i++)
        if (host_rule_names(&access->http[i].host, destination) &&
            http_rule_matches(&access->http[i], method, target))
            return true;
    return false;
}

static bool hosts_overlap(const struct host_rule *a, const struct host_rule *b)
{
    if (host_rule_is_loopback(a))
        return (host_rule_is_loopback(b) || host_rule_covers_hosts(b, a)) &&
               a->low_port <= b->high_port && b->low_port <= a->high_port;
    return host_rule_covers_hosts(a, b) || host_rule_covers_hosts(b, a);
}

static bool any_overlaps(const struct rule_list *list, const struct host_rule *hosts)
{
    for (size_t i = 0; i < list->texts.count; i++)
        if (hosts_overlap(hosts, &list->rules[i]))
            return true;
    return false;
}

bool access_allows_any_of(const struct access *access, const struct host_rule *hosts)
{
    return any_overlaps(&access->allow, hosts) || any_overlaps(&access->host_ports, hosts);
}

static bool stays_restricted(const struct access *access, const struct host_rule *hosts)
{
    for (size_t i = 0; i < access->http_count; i++) {
        const struct host_rule *kept = &access->http[i].host;
        if (host_rule_is_loopback(hosts)
                ? host_rule_is_loopback(kept) && kept->low_port <= hosts->low_port &&
                      kept->high_port >= hosts->high_port
                : host_rule_covers_hosts(kept, hosts))
            return true;
    }
    return false;
}

int policy_check_http_rules_kept(const struct policy *before, const struct policy *after,
                                 struct error *error)
{
    if (!before->allow_http.count)
        return 0;
    AUTO_ACCESS struct access kept = {0}, by_host = {0};
    if (access_from_policy(&kept, after, error) < 0 ||
        access_init(&by_host, &after->allow_host, &after->deny_host, &after->host_port, error) < 0)
        return -1;
    STRLIST_EACH (text, &before->allow_http) {
        AUTO_HTTP_RULE struct http_rule rule;
        if (http_rule_parse(text, &rule, error) < 0)
            return -1;
        if (!stays_restricted(&kept, &rule.host) && access_allows_any_of(&by_host, &rule.host))
            return fail(error,
                        "leaving out --allow-http '%.300s' would widen the policy, since the host "
                        "stays allowed and would get any request (leave out its --allow-host or "
                        "--host-port too)",
                        text);
    }
    return 0;
}
