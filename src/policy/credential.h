/* The values of --credential, NAME@HOST[:PORT], and their placeholders. Pure functions. */
#pragma once

#include "policy/host_rule.h"
#include "util/strlist.h"

#define CREDENTIAL_MIN_LENGTH 8
#define CREDENTIAL_MAX_LENGTH 8192

int credential_parse(const char *text, struct host_rule *host, struct error *error);
/* The NAME of a valid rule. Allocated. */
char *credential_name(const char *text);
/* Whether one of the rules is for this variable. */
bool credentials_have_name(const struct strlist *rules, const char *name);
/* `value` is NULL if the variable is not set. The message never quotes it. */
int credential_check_value(const char *name, const char *value, struct error *error);

/* What the command gets in place of the value. It has the same length, and keeps a prefix that
 * only names the kind of token. It tells nothing else, but whether the rest is hexadecimal. */
char *credential_placeholder(const char *name, const char *value);
