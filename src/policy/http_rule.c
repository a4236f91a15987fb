/* Matches requests against HTTP rules. A filter that reads a path differently from the server
 * can be passed: /public/../admin and /public/%2e%2e/admin start with /public/, but some servers
 * answer them from /admin, and others also take a backslash for a slash, decode twice, or drop
 * what follows a semicolon.
 *
 * So a path that servers are known to read in different ways is refused, and is never corrected.
 * What remains differs only in spelling, and is compared in one canonical form.
 *
 * References: RFC 3986 section 6.2.2; CVE-2021-41773, CVE-2021-42013.
 * Tests: tests/unit/http_rule_test.c, tests/fuzz/http_rule_fuzzer.c, tests/http-rules.bats */
#include "policy/http_rule.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

#define MAX_RULE_LENGTH 2048
#define MAX_DECODINGS 3

/* The byte that the escape at `text` stands for, or -1 if there is none. */
static int escaped_byte(const char *text)
{
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
}

/* In place. Returns whether there was an escape. */
static bool decode(struct buffer *text)
{
    size_t length = 0, before = text->length;
    for (size_t at = 0; at < before; at++) {
        int byte = escaped_byte(text->data + at);
        text->data[length++] = (char)(byte < 0 ? text->data[at] : byte);
        at += byte < 0 ? 0 : 2;
    }
    buffer_resize(text, length);
    return length < before;
}

/* Windows drops final dots and spaces, and Tomcat what follows a semicolon. */
static bool has_dot_segment(const char *path)
{
    for (; (path = strchr(path, '/')); path++) {
        size_t length = strspn(path + 1, ". ");
        if (memchr(path + 1, '.', length) && strchr("/;?#", path[1 + length]))
            return true;
    }
    return false;
}

static const char *decoded_ambiguity(const struct buffer *path)
{
    for (size_t i = 0; i < path->length; i++)
        if (iscntrl((unsigned char)path->data[i]) || path->data[i] == '\\')
            return "a backslash or a control character";
    if (!utf8_is_valid(path->data, path->length)) /* such as an overlong dot */
        return "bytes that are not UTF-8";
    return has_dot_segment(path->data) ? "a . or .. segment" : NULL;
}

const char *http_target_ambiguity(const char *target)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_add(&path, target, strcspn(target, "?"));
    if (target[0] != '/')
        return "no leading slash";
    if (strchr(target, '#'))
        return "a fragment";
    if (strstr(path.data, "//"))
        return "an empty segment";
    for (const char *at = path.data; (at = strchr(at, '%')); at++)
        if (escaped_byte(at) < 0)
            return "a malformed escape";
    for (int round = 0; round <= MAX_DECODINGS; round++) {
        const char *problem = decoded_ambiguity(&path);
        if (problem || !decode(&path))
            return problem;
    }
    return "too many layers of escapes";
}

/* An escaped delimiter stays escaped, so that %2F never matches a rule's slash. */
static char *canonical(const char *text, const char *delimiters)
{
    struct buffer out = {0};
    for (; *text; text++) {
        int escaped = escaped_byte(text), byte = escaped < 0 ? (unsigned char)*text : escaped;
        if (isalnum(byte) || (byte && strchr("-._~@:", byte)) ||
            (escaped < 0 && strchr(delimiters, byte)))
            buffer_add_char(&out, (char)byte);
        else
            buffer_printf(&out, "%%%02X", byte);
        text += escaped < 0 ? 0 : 2;
    }
    return buffer_take(&out);
}

char *http_target_canonical(const char *target)
{
    return canonical(target, "/?;&=+,");
}

static int parse_methods(char *methods, struct error *error)
{
    bool is_valid = methods[0] && methods[0] != ',' && !ends_with(methods, ",");
    for (char *at = methods; *at && strcmp(methods, "*") != 0; at++) {
        is_valid = is_valid && (isalpha((unsigned char)*at) || *at == '-' || *at == ',');
        *at = (char)(*at == ',' ? ' ' : toupper((unsigned char)*at));
    }
    return is_valid ? 0 : fail(error, "not a method (write GET, GET,HEAD or * before the host)");
}

int http_rule_parse(const char *text, struct http_rule *rule, struct error *error)
{
    *rule = (struct http_rule){.methods = copy_bytes(text, strcspn(text, " "))};
    const char *host = text + strlen(rule->methods);
    host += strspn(host, " ");
    const char *path = strchr(host, '/');
    if (strlen(text) > MAX_RULE_LENGTH)
        return fail(error, "the rule is longer than %d bytes", MAX_RULE_LENGTH);
    if (path && path > host && starts_with(path - 1, "://"))
        return fail(error, "a rule has no scheme (write 'GET example.org/path')");
    if (!path || strchr(host, ' '))
        return fail(error, "expected METHOD HOST[:PORT]/PATH, as in 'GET example.org/repos/*'");
    rule->host_text = copy_bytes(host, (size_t)(path - host));
    if (parse_methods(rule->methods, error) < 0 ||
        host_rule_parse(rule->host_text, &rule->host, error) < 0)
        return -1;
    const char *ambiguity = http_target_ambiguity(path);
    if (ambiguity)
        return fail(error, "the path has %s, so no request could match it", ambiguity);
    rule->pattern = canonical(path, "/?;&=+,*");
    return 0;
}

void http_rule_free(struct http_rule *rule)
{
    free(rule->methods);
    free(rule->host_text);
    free(rule->pattern);
    *rule = (struct http_rule){0};
}

/* Each piece between two stars is taken at its first place, so nothing is tried twice. */
static bool wildcard_matches(const char *pattern, size_t pattern_length, const char *text,
                             size_t length)
{
    const char *pattern_end = pattern + pattern_length, *end = text + length, *star;
    bool is_first = true;
    for (; (star = memchr(pattern, '*', (size_t)(pattern_end - pattern))); is_first = false) {
        size_t piece = (size_t)(star - pattern);
        const char *found = memmem(text, (size_t)(end - text), pattern, piece);
        if (!found || (is_first && found != text))
            return false;
        text = found + piece;
        pattern = star + 1;
    }
    size_t last = (size_t)(pattern_end - pattern), left = (size_t)(end - text);
    return (is_first ? left == last : left >= last) && memcmp(end - last, pattern, last) == 0;
}

/* Where some server would take the path to end, if need be after decoding it twice. */
static size_t earliest_end(const char *path)
{
    size_t at = 0;
    for (; !strchr("?;", path[at]); at++) {
        const char *code = path + at + 1;
        while (path[at] == '%' && starts_with(code, "25"))
            code += 2;
        if (path[at] == '%' && (strncasecmp(code, "3B", 2) == 0 ||
                                strncasecmp(code, "3F", 2) == 0 || starts_with(code, "23")))
            break;
    }
    return at;
}

bool http_rule_matches(const struct http_rule *rule, const char *method, const char *target)
{
    const char *pattern = rule->pattern;
    size_t wanted = strcspn(pattern, "?"), given = strcspn(target, "?");
    const char *query = target + given + (target[given] != '\0');
    return (strcmp(rule->methods, "*") == 0 || is_among(method, rule->methods)) &&
           wildcard_matches(pattern, wanted, target, given) &&
           wildcard_matches(pattern, earliest_end(pattern), target, earliest_end(target)) &&
           (!pattern[wanted] || wildcard_matches(pattern + wanted + 1, strlen(pattern + wanted + 1),
                                                 query, strlen(query)));
}
