/* The files and variables by which a command's TLS clients trust the run's own authority. */
#pragma once

#include "policy.h"

/* It is at the top of a sandbox with mounts, and otherwise in the sandbox's private directory. */
#define TRUST_DIRECTORY ".sbxrun"

enum trust_file {
    TRUST_BUNDLE,
    TRUST_EXTRAS, /* the bundle without the system's roots */
    TRUST_JAVA_STORE,
    TRUST_SYSTEM_BUNDLE, /* the bundle again, mounted over the system's; not always there */
    TRUST_FILE_COUNT
};

/* Of all but the last. */
extern const char *const trust_file_names[TRUST_SYSTEM_BUNDLE];

/* `parent` is the directory that has TRUST_DIRECTORY in it, or "" for the root. */
void trust_set_variables(struct strlist *environment, const struct policy *policy,
                         const char *parent);
