/* ${HOME}, ${WORKDIR} and ${POLICY_DIR} in the paths of a policy file. */
#pragma once

#include "policy/options.h"

struct path_variables {
    const char *workdir, *policy_directory; /* NULL if there is none */
    struct strlist *warnings;
    bool is_for_preset; /* then a variable is expanded even if a file has its name */
};

#define UNEXPANDED_FORMAT "sbxrun does not expand $%s in a variable's value (let your shell do it)"

/* Whether NAME=VALUE has $NAME or ${NAME} in its value, as in PATH=/opt/bin:$PATH. */
bool assignment_refers_to_itself(const char *assignment);
/* Adds what a value of `option` stands for: one word, or two for an ambiguous restriction. With no
 * `variables`, or for a value that is no path, that is the text itself. */
int path_variables_expand(const struct path_variables *variables, const struct option *option,
                          const char *text, struct strlist *words, struct error *error);
