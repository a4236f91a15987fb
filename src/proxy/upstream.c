#include "proxy/upstream.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

#define MAX_LOGIN 255
/* As in curl. */
#define DEFAULT_PORT 1080
#define DEFAULT_TLS_PORT 443

/* Lower case wins, and an empty value counts as unset. */
static const char *find_variable(char *const *environment, const char *name)
{
    const char *found = NULL;
    size_t length = strlen(name);
    for (char *const *entry = environment; *entry; entry++)
        if (strncasecmp(*entry, name, length) == 0 && (*entry)[length] == '=' &&
            (*entry)[length + 1] && (!found || starts_with(*entry, name)))
            found = *entry + length + 1;
    return found;
}

static char *percent_decode(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++) {
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            buffer_add_char(&out, (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16));
            text += 2;
        } else {
            buffer_add_char(&out, *text);
        }
    }
    return buffer_take(&out);
}

static int parse_login(char *login, struct upstream *upstream, struct error *error)
{
    upstream->user = percent_decode(strsep(&login, ":"));
    upstream->password = percent_decode(login ? login : "");
    if (upstream->socks &&
        (strlen(upstream->user) > MAX_LOGIN || strlen(upstream->password) > MAX_LOGIN))
        return fail(error, "a SOCKS user name or password is longer than %d bytes", MAX_LOGIN);
    AUTO_FREE char *pair = format_string("%s:%s", upstream->user, upstream->password);
    AUTO_BUFFER struct buffer encoded = {0};
    text_add_base64(&encoded, pair, strlen(pair));
    upstream->http_headers = format_string("Proxy-Authorization: Basic %s\r\n", encoded.data);
    return 0;
}

/* Errors do not quote the URL, which may hold a password. */
static int parse_url(const char *url, struct upstream *upstream, struct error *error)
{
    AUTO_FREE char *copy = copy_string(url);
    char *host = copy, *separator = strstr(copy, "://");
    if (separator) {
        *separator = '\0';
        host = separator + strlen("://");
        upstream->socks = strcasecmp(copy, "socks5") == 0 || strcasecmp(copy, "socks5h") == 0;
        upstream->has_tls = strcasecmp(copy, "https") == 0;
        if (!upstream->socks && !upstream->has_tls && strcasecmp(copy, "http") != 0)
            return fail(error, "only http://, https:// and socks5:// proxies can be used");
    }
    char *at = strrchr(host, '@');
    if (at) {
        *at = '\0';
        if (parse_login(host, upstream, error) < 0)
            return -1;
        host = at + 1;
    } else {
        upstream->http_headers = copy_string("");
    }
    host[strcspn(host, "/")] = '\0';
    char *colon = ends_with(host, "]") ? NULL : strrchr(host, ':');
    upstream->server.port = colon               ? port_parse(colon + 1, strlen(colon + 1))
                            : upstream->has_tls ? DEFAULT_TLS_PORT
                                                : DEFAULT_PORT;
    size_t length = colon ? (size_t)(colon - host) : strlen(host);
    if (!upstream->server.port || !destination_set_host(&upstream->server, host, length))
        return fail(error, "not a proxy's URL");
    return 0;
}

static int read_upstream(char *const *environment, const char *name, struct upstream *upstream,
                         struct error *error)
{
    if (!find_variable(environment, name))
        name = "all_proxy";
    const char *url = find_variable(environment, name);
    if (!url || parse_url(url, upstream, error) == 0)
        return 0;
    fail_context(error, "the environment's %s", name);
    return fail_hint(error, "set it to http://HOST:PORT, or unset it");
}

/* As in other programs, an entry that is not a valid rule is ignored. */
static void add_bypass(struct upstreams *upstreams, const char *prefix, const char *entry)
{
    AUTO_FREE char *text = format_string("%s%s", prefix, entry);
    struct error ignored;
    upstreams->bypass =
        reallocate(upstreams->bypass, upstreams->bypass_count + 1, sizeof *upstreams->bypass);
    if (host_rule_parse(text, &upstreams->bypass[upstreams->bypass_count], &ignored) == 0)
        upstreams->bypass_count++;
}

int upstreams_init(struct upstreams *upstreams, char *const *environment, struct error *error)
{
    *upstreams = (struct upstreams){0};
    const char *no_proxy = find_variable(environment, "no_proxy");
    if (no_proxy && strcmp(no_proxy, "*") == 0)
        return 0;
    AUTO_STRLIST struct strlist entries = {0};
    strlist_split(&entries, no_proxy ? no_proxy : "", ", \t");
    strlist_split(&entries, "localhost 127.0.0.0/8 ::1", " ");
    STRLIST_EACH (entry, &entries) {
        add_bypass(upstreams, "", entry + strspn(entry, "*."));
        add_bypass(upstreams, "*.", entry + strspn(entry, "*."));
    }
    if (read_upstream(environment, "http_proxy", &upstreams->plain, error) < 0)
        return -1;
    return read_upstream(environment, "https_proxy", &upstreams->tunnel, error);
}

static void free_upstream(struct upstream *upstream)
{
    free(upstream->user);
    free(upstream->password);
    free(upstream->http_headers);
}

void upstreams_free(struct upstreams *upstreams)
{
    free_upstream(&upstreams->plain);
    free_upstream(&upstreams->tunnel);
    free(upstreams->bypass);
    *upstreams = (struct upstreams){0};
}

const struct upstream *upstream_for(const struct upstreams *upstreams,
                                    const struct destination *destination, bool plain_http)
{
    for (size_t i = 0; i < upstreams->bypass_count; i++)
        if (host_rule_matches(&upstreams->bypass[i], destination))
            return NULL;
    bool plain = plain_http || (destination->port == 80 && !upstreams->tunnel.server.port);
    const struct upstream *upstream = plain ? &upstreams->plain : &upstreams->tunnel;
    return upstream->server.port ? upstream : NULL;
}
