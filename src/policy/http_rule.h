/* The values of --allow-http, METHOD[,METHOD...] HOST[:PORT]/PATH[?QUERY]. Pure functions. */
#pragma once

#include "policy/host_rule.h"

struct http_rule {
    char *methods; /* separated by spaces, or "*" */
    char *host_text;
    struct host_rule host;
    char *pattern; /* in canonical form */
};

#define AUTO_HTTP_RULE __attribute__((cleanup(http_rule_free)))

/* Call http_rule_free() even if it fails. */
int http_rule_parse(const char *text, struct http_rule *rule, struct error *error);
void http_rule_free(struct http_rule *rule);

/* Why servers could disagree on what a request's path and query mean, or NULL. */
const char *http_target_ambiguity(const char *target);
/* The one spelling of a target that is not ambiguous. Allocated. */
char *http_target_canonical(const char *target);
/* Leaves the host to the caller. `target` is canonical. */
bool http_rule_matches(const struct http_rule *rule, const char *method, const char *target);
