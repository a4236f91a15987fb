/* One server often stands for many sites, and picks among them by the Host header. A command that
 * connects to an allowed name and writes another in that header (domain fronting) would have the
 * credential delivered to a site of its own. So the name that was checked and resolved, the name
 * in TLS and the Host header must all agree.
 *
 * Web frameworks also let a header or a parameter override the method, the path or the host. The
 * server would then act on a request other than the one that the rules saw, so these are refused.
 *
 * References: RFC 9110 section 7.4; CVE-2018-14773.
 * Tests: tests/http-rules.bats, tests/credentials.bats, tests/fuzz/opened_http_fuzzer.c */
#include "proxy/request_check.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define MAX_QUOTED_PATH 200

static const char host_overrides[] = "x-forwarded-host x-forwarded-server x-host x-original-host "
                                     "x-http-host-override forwarded";
static const char request_overrides[] = "x-http-method-override x-http-method x-method-override "
                                        "x-original-url x-rewrite-url x-forwarded-uri";

bool name_means_host(const char *name, size_t length, const struct destination *host,
                     struct destination *site)
{
    struct destination named = {.port = host->port};
    if (!destination_set_host(&named, name, length))
        return false;
    /* A client that connects to "localhost" is seen to connect to an address. */
    if (!destination_equals(&named, host) &&
        !(destination_is_loopback(&named) && destination_is_loopback(host)))
        return false;
    *site = named;
    return true;
}

bool request_names_host(const struct http_message *request, const struct destination *host,
                        struct destination *site)
{
    const char *name = http_header(request, "host");
    if (http_count_headers(request, "host") != 1)
        return !name && !request->minor_version;
    const char *colon = ends_with(name, "]") ? NULL : strrchr(name, ':');
    return (!colon || port_parse(colon + 1, strlen(colon + 1)) == host->port) &&
           name_means_host(name, colon ? (size_t)(colon - name) : strlen(name), host, site);
}

/* CGI gives a hyphen and an underscore the same variable. */
static bool has_header_among(const struct http_message *request, const char *names)
{
    for (char **header = request->headers.items; header && *header; header += 2) {
        AUTO_FREE char *name = copy_string(header[0]);
        for (char *at = name; *at; at++)
            *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
        if (is_among(name, names))
            return true;
    }
    return false;
}

/* PHP reads a dot in a parameter's name as an underscore. */
static bool has_method_parameter(const char *canonical)
{
    for (const char *at = strchr(canonical, '?'); at; at = strpbrk(at + 1, "&;"))
        if ((at[1] == '_' || at[1] == '.') && strncasecmp(at + 2, "method=", 7) == 0)
            return true;
    return false;
}

static char *target_of(const struct http_message *request)
{
    const char *path = http_path(request);
    return format_string("%s%s", path[0] == '/' ? "" : "/", path);
}

/* As a rule would have it. The query is left out, since it may hold a secret. */
static void describe(struct refusal *refusal, const struct http_message *request,
                     const struct destination *site)
{
    struct destination host = *site;
    bool is_usual_port = site->port == (request->is_secure ? 443 : 80);
    if (is_usual_port && site->name[0] && !destination_is_loopback(site))
        host.port = 0;
    AUTO_FREE char *target = target_of(request), *path = http_target_canonical(target);
    int length = (int)strcspn(path, "?");
    bool is_cut = length > MAX_QUOTED_PATH;
    for (length = is_cut ? MAX_QUOTED_PATH : length; is_cut && path[length - 1] != '/';)
        length--;
    AUTO_FREE char *rule =
        format_string("%s %s%.*s%s", request->method, destination_format(&host).text, length, path,
                      is_cut ? "*" : "");
    snprintf(refusal->what.text, sizeof refusal->what.text, "%s", rule);
    snprintf(refusal->hint, sizeof refusal->hint, "--allow-http '%s'", rule);
}

void request_refuse(struct refusal *refusal, const struct http_message *request,
                    const struct destination *site, const char *reason)
{
    describe(refusal, request, site);
    snprintf(refusal->hint, sizeof refusal->hint, "no rule can allow it: %s", reason);
}

static char *find_ambiguity(const struct http_message *request, const char *target,
                            const char *canonical)
{
    const char *in_path = http_target_ambiguity(target);
    if (in_path)
        return format_string("the path has %s", in_path);
    if (has_header_among(request, request_overrides) || has_method_parameter(canonical))
        return copy_string("a header or a parameter overrides its method or its path");
    /* A server that expects no body here would take it for the next request. */
    if (!request->body_done && (is_among(request->method, "GET HEAD OPTIONS") || request->upgrade))
        return copy_string("it has a body where servers expect none");
    return NULL;
}

bool request_is_allowed(const struct access *access, const struct http_message *request,
                        const struct destination *site, struct refusal *refusal)
{
    bool has_rules = access_has_http_rules(access, site);
    AUTO_FREE char *target = target_of(request), *canonical = http_target_canonical(target);
    AUTO_FREE char *ambiguity = has_header_among(request, host_overrides)
                                    ? copy_string("a header overrides its host")
                                : has_rules ? find_ambiguity(request, target, canonical)
                                            : NULL;
    if (ambiguity)
        request_refuse(refusal, request, site, ambiguity);
    else if (has_rules && !access_allows_request(access, site, request->method, canonical))
        describe(refusal, request, site);
    else
        return true;
    return false;
}
