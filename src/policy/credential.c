#include "policy/credential.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define HEX_DIGITS "0123456789abcdef"
#define MARK "sbxrun"

int credential_parse(const char *text, struct host_rule *host, struct error *error)
{
    size_t length = strspn(text, LETTERS "0123456789_");
    /* Whatever came instead may be the secret itself, so it is not quoted. */
    if (!length || text[length] != '@' || isdigit((unsigned char)text[0]))
        return fail(error, "expected a variable's name and a host (write NAME@HOST, as in "
                           "GITHUB_TOKEN@api.github.com)");
    if (host_rule_parse(text + length + 1, host, error) < 0)
        return -1;
    if (host->kind == RULE_ANY || (host->kind == RULE_SUBDOMAINS && !strchr(host->name, '.')) ||
        (host->kind == RULE_NETWORK && host->network.prefix < 128))
        return fail(error, "the command could pick a host of its own to receive the credential "
                           "(name one host, or *.example.org)");
    return 0;
}

char *credential_name(const char *text)
{
    return copy_bytes(text, strcspn(text, "@"));
}

bool credentials_have_name(const struct strlist *rules, const char *name)
{
    STRLIST_EACH (rule, rules)
        if (starts_with(rule, name) && rule[strlen(name)] == '@')
            return true;
    return false;
}

int credential_check_value(const char *name, const char *value, struct error *error)
{
    if (!value)
        return fail(error, "--credential %.100s: the variable is not set (export it first)", name);
    /* A short value would occur in responses by chance, and be replaced there. */
    if (strlen(value) < CREDENTIAL_MIN_LENGTH || strlen(value) > CREDENTIAL_MAX_LENGTH)
        return fail(error, "--credential %.100s: the value must have from %d to %d bytes", name,
                    CREDENTIAL_MIN_LENGTH, CREDENTIAL_MAX_LENGTH);
    for (; *value; value++)
        if (iscntrl((unsigned char)*value))
            return fail(error,
                        "--credential %.100s: the value has a line break or another control "
                        "character, which no header can carry (remove it)",
                        name);
    return 0;
}

/* A list, and no pattern: that would also keep the first word of a passphrase. */
static size_t public_prefix_length(const char *value)
{
    AUTO_STRLIST struct strlist prefixes = {0};
    strlist_split(&prefixes,
                  "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- npm_ pypi- rubygems_ "
                  "dckr_pat_ sk- sk-proj- sk-svcacct- sk-or-v1- sk-ant- sk-ant-api03- "
                  "sk-ant-oat01- hf_ gsk_ xai- r8_ pplx- AIza ya29. sk_live_ sk_test_ rk_live_ "
                  "rk_test_ xoxb- xoxp- xapp- dop_v1_ hvs. SG. lin_api_ ntn_ sntrys_ shpat_",
                  " ");
    size_t longest = 0;
    STRLIST_EACH (prefix, &prefixes)
        if (starts_with(value, prefix) && strlen(prefix) > longest &&
            strlen(value) >= strlen(prefix) + CREDENTIAL_MIN_LENGTH)
            longest = strlen(prefix);
    return longest;
}

/* The rest follows from the name alone, so a placeholder that a command has saved in a file still
 * works in the next run. FNV-1a spreads the name over it. */
char *credential_placeholder(const char *name, const char *value)
{
    const uint64_t fnv_prime = 0x100000001b3;
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * fnv_prime;
    char *placeholder = copy_string(value), *at = placeholder + public_prefix_length(value);
    const char *digits = at[strspn(at, HEX_DIGITS)] ? LETTERS : HEX_DIGITS;
    if (strcmp(digits, LETTERS) == 0 && strlen(at) >= strlen(MARK) + CREDENTIAL_MIN_LENGTH)
        at = mempcpy(at, MARK, strlen(MARK));
    for (; *at; at++) {
        hash = (hash ^ (hash >> 32)) * fnv_prime;
        *at = digits[(hash >> 32) % strlen(digits)];
    }
    return placeholder;
}
