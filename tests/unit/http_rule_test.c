#include "check.h"

#include "plan/host_access.h"
#include "util/memory.h"

#include <fnmatch.h>

static bool matches(const char *text, const char *method, const char *target)
{
    struct error error;
    AUTO_HTTP_RULE struct http_rule rule;
    CHECK(http_rule_parse(text, &rule, &error) == 0);
    AUTO_FREE char *canonical = http_target_canonical(target);
    return !http_target_ambiguity(target) && http_rule_matches(&rule, method, canonical);
}

static void test_examples(void)
{
    static const struct {
        const char *rule, *method, *target;
        bool matches;
    } cases[] = {
        {"GET a.test/x", "GET", "/x?any=query", true},
        {"GET a.test/x", "HEAD", "/x", false},
        {"get,head a.test/x", "HEAD", "/x", true},
        {"* a.test/*", "DELETE", "/", true},
        {"GET a.test/x", "GET", "/x/", false},
        {"GET a.test/x", "GET", "/X", false},
        {"GET a.test/x/*", "GET", "/xy", false},
        {"GET a.test/x/*", "GET", "/%78/a/b", true},
        {"GET a.test/x/*", "GET", "/x%2Fa", false},
        {"GET a.test/@own%2fa", "GET", "/%40own%2Fa", true},
        {"GET a.test/caf\xc3\xa9", "GET", "/caf%c3%a9", true},
        {"GET a.test/%2A", "GET", "/a", false},
        {"GET a.test/%2A", "GET", "/*", true},
        {"GET a.test/*/issues", "GET", "/a/b/issues", true},
        {"GET a.test/*/issues", "GET", "/keys?/issues", false},
        {"GET a.test/*/issues", "GET", "/keys;/issues", false},
        {"GET a.test/*/issues", "GET", "/keys%3f/issues", false},
        {"GET a.test/*/issues", "GET", "/keys%2523/issues", false},
        {"GET a.test/x;v=*", "GET", "/x;v=1", true},
        {"GET a.test/x?a=*", "GET", "/x?a=1", true},
        {"GET a.test/x?a=1", "GET", "/x?a=1&a=2", false},
        {"GET a.test/x?a=1", "GET", "/x", false},
        {"GET a.test/x?", "GET", "/x?a", false},
        {"GET a.test/*", "GET", "/.well-known/a..b?../x", true},
        {"GET a.test/*", "GET", "/a/..%20/b", false},
        {"GET a.test/*", "GET", "/a/.", false},
        {"GET a.test/*", "GET", "/%%32%65%%32%65/b", false},
        {"GET a.test/*", "GET", "/%2525252541", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_at(matches(cases[i].rule, cases[i].method, cases[i].target) == cases[i].matches,
                 cases[i].rule, cases[i].target, __FILE__, __LINE__);
}

static char *random_path(const char *letters)
{
    char *path = allocate(10);
    path[0] = '/';
    for (uint32_t i = 1, end = 1 + random_below(8); i < end; i++)
        path[i] = letters[random_below((uint32_t)strlen(letters))];
    return path;
}

static void test_wildcards_agree_with_fnmatch(void)
{
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *pattern = random_path("ab/**"), *path = random_path("aab/");
        AUTO_FREE char *rule = format_string("GET a.test%s", pattern);
        if (!strstr(pattern, "//") && !strstr(path, "//"))
            CHECK(matches(rule, "GET", path) == (fnmatch(pattern, path, 0) == 0));
    }
}

static bool may_drop(const char *dropped, const char *kept, const char *host, const char *port)
{
    struct error error;
    AUTO_POLICY struct policy before = {0}, after = {0};
    strlist_add(&before.allow_http, dropped);
    strlist_split(&after.allow_http, kept, "|");
    strlist_split(&after.allow_host, host, "|");
    strlist_split(&after.host_port, port, "|");
    return policy_check_http_rules_kept(&before, &after, &error) == 0;
}

static void test_dropping_rules(void)
{
    CHECK(may_drop("GET a.test/", "", "b.test", "80"));
    CHECK(!may_drop("GET a.test:443/", "", "a.test:80", ""));
    CHECK(!may_drop("GET a.test/", "GET b.test/", "*", ""));
    CHECK(may_drop("GET a.test/", "PUT a.test:1/", "*", ""));
    CHECK(!may_drop("GET *.a.test/", "GET b.a.test/", "c.a.test", ""));
    CHECK(!may_drop("GET 127.0.0.1:80/", "GET localhost:81/", "", "80"));
    CHECK(may_drop("GET 127.0.0.1:80/", "", "", "81"));
}

static bool may_ask(const char *host)
{
    struct error error;
    struct destination destination = {.port = 443};
    AUTO_POLICY struct policy policy = {0};
    AUTO_ACCESS struct access access = {0};
    strlist_add(&policy.allow_host, "allowed.test:1");
    strlist_add(&policy.allow_http, "GET ruled.test:1/");
    strlist_split(&policy.deny_host, "*.denied.test:1 192.0.2.0/25", " ");
    CHECK(access_from_policy(&access, &policy, &error) == 0);
    CHECK(destination_set_host(&destination, host, strlen(host)));
    return access_is_silent_on(&access, &destination);
}

static void test_questions(void)
{
    AUTO_STRLIST struct strlist hosts = {0};
    strlist_split(&hosts,
                  "allowed.test ruled.test a.denied.test 192.0.2.1 64:ff9b::192.0.2.1 localhost "
                  "a.localhost 127.0.0.2 10.0.0.1 169.254.169.254 fd00::1 240.240.0.1",
                  " ");
    STRLIST_EACH (host, &hosts)
        check_at(!may_ask(host), "no question", host, __FILE__, __LINE__);
    CHECK(may_ask("other.test") && may_ask("192.0.2.200"));
}

int main(void)
{
    test_examples();
    test_wildcards_agree_with_fnmatch();
    test_dropping_rules();
    test_questions();
    return 0;
}
