/* The input is a rule, a line break and a request's target. */
#include "policy/credential.h"
#include "policy/http_rule.h"
#include "util/memory.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *copy = copy_bytes(data, size);
    char *target = copy, *text = strsep(&target, "\n");
    AUTO_HTTP_RULE struct http_rule rule = {0}, own = {0};
    struct host_rule host;
    struct error error;
    (void)credential_parse(text, &host, &error);
    if (http_rule_parse(text, &rule, &error) < 0 || !target || http_target_ambiguity(target))
        return 0;
    AUTO_FREE char *canonical = http_target_canonical(target);
    AUTO_FREE char *again = http_target_canonical(canonical);
    assert(strcmp(canonical, again) == 0 && !strpbrk(canonical, "*' \\"));
    (void)http_rule_matches(&rule, "GET", canonical);
    /* The rule that a denial suggests allows the request. */
    AUTO_FREE char *suggested = format_string("GET a.test%s", canonical);
    if (strlen(suggested) < 1000)
        assert(http_rule_parse(suggested, &own, &error) == 0 &&
               http_rule_matches(&own, "GET", canonical));
    return 0;
}
