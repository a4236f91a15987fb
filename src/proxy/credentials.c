/* Puts credentials into requests. The command chooses where its placeholder stands, and servers
 * echo, log or store much of a request: a value that went into User-Agent, a URL or a body could be
 * read back from there. So only headers that are known to carry authentication are changed, and
 * only on the way to the credential's own host.
 *
 * References: RFC 9110 section 11, RFC 7617.
 * Tests: tests/credentials.bats, tests/fuzz/opened_http_fuzzer.c */
#include "proxy/credentials.h"

#include "policy/credential.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>

#define BASIC "Basic "

/* Not every name that ends in "key" or "token": servers store and show an Idempotency-Key. */
static const char *const header_endings[] = {
    "authorization", "api-key",      "apikey",          "api_key",          "api-token",
    "access-token",  "auth-token",   "auth-key",        "subscription-key", "subscription-token",
    "private-token", "job-token",    "deploy-token",    "application-key",  "server-token",
    "vault-token",   "consul-token", "x-jfrog-art-api", "x-functions-key",  "x-figma-token"};

static struct credential *find(const struct credentials *credentials, const char *rule,
                               const char *value)
{
    for (size_t i = 0; i < credentials->count; i++)
        if (strcmp(credentials->items[i].rule, rule) == 0 &&
            strcmp(credentials->items[i].value, value) == 0)
            return &credentials->items[i];
    return NULL;
}

static void add(struct credentials *credentials, const char *rule, const struct strlist *values)
{
    AUTO_FREE char *name = credential_name(rule);
    const char *value = strlist_get(values, name);
    struct host_rule host;
    struct error ignored;
    if (credential_parse(rule, &host, &ignored) < 0 ||
        credential_check_value(name, value, &ignored) < 0)
        return;
    struct credential *known = find(credentials, rule, value);
    if (known) {
        known->is_revoked = false;
        return;
    }
    credentials->items =
        reallocate(credentials->items, credentials->count + 1, sizeof *credentials->items);
    credentials->items[credentials->count++] = (struct credential){
        copy_string(rule), copy_string(value), credential_placeholder(name, value), host, false};
}

void credentials_replace(struct credentials *credentials, const struct strlist *rules,
                         const struct strlist *values)
{
    for (size_t i = 0; i < credentials->count; i++)
        credentials->items[i].is_revoked = true;
    STRLIST_EACH (rule, rules)
        add(credentials, rule, values);
}

void credentials_free(struct credentials *credentials)
{
    for (size_t i = 0; i < credentials->count; i++) {
        free(credentials->items[i].rule);
        free(credentials->items[i].value);
        free(credentials->items[i].placeholder);
    }
    free(credentials->items);
    *credentials = (struct credentials){0};
}

bool credentials_name_host(const struct credentials *credentials, const struct destination *host)
{
    for (size_t i = 0; i < credentials->count; i++)
        if (host_rule_names(&credentials->items[i].host, host))
            return true;
    return false;
}

bool credentials_have_rule(const struct credentials *credentials, const char *rule)
{
    for (size_t i = 0; i < credentials->count; i++)
        if (!credentials->items[i].is_revoked && strcmp(credentials->items[i].rule, rule) == 0)
            return true;
    return false;
}

static bool carries_authentication(const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(header_endings); i++)
        if (length >= strlen(header_endings[i]) &&
            strcasecmp(name + length - strlen(header_endings[i]), header_endings[i]) == 0)
            return true;
    return false;
}

static bool swap(const struct credential *credential, char *text)
{
    char *found = strstr(text, credential->placeholder);
    if (found)
        memcpy(found, credential->value, strlen(credential->value));
    return found;
}

static bool swap_in_basic(const struct credential *credential, char **header,
                          struct echo_mask *mask)
{
    const char *given = *header + strlen(BASIC);
    AUTO_BUFFER struct buffer login = {0}, encoded = {0};
    if (!text_decode_base64(&login, given, strlen(given)) || !login.length ||
        !swap(credential, login.data))
        return false;
    text_add_base64(&encoded, login.data, login.length);
    echo_mask_add_exact(mask, encoded.data, given);
    free(*header);
    *header = format_string(BASIC "%s", encoded.data);
    return true;
}

/* Only one Basic header is changed, so that the command cannot make the mask grow. */
static bool swap_in_headers(const struct credential *credential, struct http_message *request,
                            struct echo_mask *mask)
{
    bool is_used = false, has_basic = false;
    for (char **header = request->headers.items; header && *header; header += 2) {
        if (!carries_authentication(header[0]))
            continue;
        if (swap(credential, header[1]))
            is_used = true;
        else if (!has_basic && strncasecmp(header[1], BASIC, strlen(BASIC)) == 0)
            has_basic = swap_in_basic(credential, &header[1], mask);
    }
    return is_used || has_basic;
}

void credentials_apply(const struct credentials *credentials, const struct destination *host,
                       struct http_message *request, struct echo_mask *mask, struct strlist *used)
{
    for (size_t i = 0; i < credentials->count; i++) {
        const struct credential *credential = &credentials->items[i];
        if (!host_rule_names(&credential->host, host))
            continue;
        echo_mask_add(mask, credential->value, credential->placeholder);
        if (!credential->is_revoked && swap_in_headers(credential, request, mask))
            strlist_add(used, credential->rule);
    }
}
