/* The sandboxes that --check runs. */
#pragma once

#include "job/result.h"
#include "policy.h"

/* Runs `true`. Free the result. */
struct result try_policy(const struct policy *policy);

struct feature_trial {
    const char *name;         /* in the report, and of its probe in cli/check_probe.c */
    const char *flag, *value; /* what its policy needs; PORT is a port of the host's */
};
/* Ends with a NULL name. */
extern const struct feature_trial feature_trials[];

/* Uses a feature in a sandbox. Returns NULL if it works, and otherwise what went wrong. */
char *try_feature(const struct feature_trial *trial, enum backend backend);
