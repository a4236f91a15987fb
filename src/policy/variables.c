/* A file may really be called ${HOME}, and a policy that names it keeps its meaning. But a command
 * can make such a file in the workdir, so that the next run hides it in place of the secret, or
 * takes its seccomp profile from there. So where both readings exist, a restriction holds for both,
 * and a key with a single value is refused. No command may change what a preset means, so there a
 * variable is always a variable.
 *
 * Tests: tests/policy-files.bats */
#include "policy/variables.h"

#include "util/buffer.h"
#include "util/glob.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#define NAMES "HOME WORKDIR POLICY_DIR"

bool assignment_refers_to_itself(const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    for (const char *at = assignment + length; (at = strchr(at, '$'));) {
        at += 1 + (at[1] == '{');
        if (strncmp(at, assignment, length) == 0 && !isalnum((unsigned char)at[length]) &&
            at[length] != '_')
            return true;
    }
    return false;
}

static bool takes_paths(const struct option *option)
{
    return option->type->completion == COMPLETE_FILE || option->type == &program_type;
}

/* Whether the path exists as it is written, up to the end of the name that holds `at`. */
static bool exists_up_to(const char *text, const char *at)
{
    struct error ignored;
    struct stat status;
    AUTO_FREE char *prefix = copy_bytes(text, (size_t)(strchrnul(at, '/') - text));
    AUTO_FREE char *path = path_type.read_text(prefix, &ignored);
    return path && lstat(path, &status) == 0;
}

static int add_value(struct buffer *out, const struct path_variables *variables, const char *name,
                     struct error *error)
{
    if (!is_among(name, NAMES))
        return fail(error, "unknown variable ${%.60s} (write ${HOME}, ${WORKDIR} or ${POLICY_DIR})",
                    name);
    const char *value = strcmp(name, "HOME") == 0      ? path_home()
                        : strcmp(name, "WORKDIR") == 0 ? variables->workdir
                                                       : variables->policy_directory;
    if (!value)
        return fail(error, "${%s} has no value here (write the path in full)", name);
    buffer_add_string(out, value);
    return 0;
}

static char *substitute(const struct path_variables *variables, const char *text,
                        struct error *error)
{
    AUTO_BUFFER struct buffer out = {0};
    for (const char *at, *end; (at = strstr(text, "${")); text = end + 1) {
        if (!(end = strchr(at, '}'))) {
            fail(error, "%.60s lacks its closing brace", at);
            return NULL;
        }
        AUTO_FREE char *name = copy_bytes(at + 2, (size_t)(end - at - 2));
        buffer_add(&out, text, (size_t)(at - text));
        if (add_value(&out, variables, name, error) < 0)
            return NULL;
    }
    buffer_add_string(&out, text);
    return buffer_take(&out);
}

static int refuse_missing_braces(const struct path_variables *variables, const char *text,
                                 struct error *error)
{
    AUTO_FREE char *name = text[0] == '$' ? copy_bytes(text + 1, strcspn(text + 1, "/")) : NULL;
    if (name && is_among(name, NAMES) && (variables->is_for_preset || !exists_up_to(text, text)))
        return fail(error, "$%s is not expanded without braces (write ${%s})", name, name);
    return 0;
}

static int read_both_ways(const struct path_variables *variables, const struct option *option,
                          const char *text, const char *expanded, struct strlist *words,
                          struct error *error)
{
    struct stat status;
    bool is_in_workdir = variables->workdir && path_is_within(expanded, variables->workdir);
    if (is_among(option->name, "hide mask deny-exec") ||
        (is_in_workdir && is_among(option->name, "ro ro-try") &&
         (strcmp(option->name, "ro-try") == 0 || has_wildcard(expanded) ||
          lstat(expanded, &status) == 0))) {
        strlist_add(words, expanded);
        return 0;
    }
    if (option->shape == SHAPE_TEXT && lstat(expanded, &status) == 0)
        return fail(error, "%.200s is both a file's name and a variable (write the path in full)",
                    text);
    strlist_printf(variables->warnings,
                   "%s: %s: a file has this very name, so the variable is not expanded",
                   option_key(option).text, text);
    return 0;
}

int path_variables_expand(const struct path_variables *variables, const struct option *option,
                          const char *text, struct strlist *words, struct error *error)
{
    bool expands = variables && option->type && takes_paths(option);
    const char *variable = expands ? strstr(text, "${") : NULL;
    if (!variable) {
        strlist_add(words, text);
        return expands ? refuse_missing_braces(variables, text, error) : 0;
    }
    AUTO_FREE char *expanded = substitute(variables, text, error);
    for (const char *next; (next = strstr(variable + 1, "${"));)
        variable = next;
    if (!variables->is_for_preset && exists_up_to(text, variable)) {
        strlist_add(words, text);
        return expanded ? read_both_ways(variables, option, text, expanded, words, error) : 0;
    }
    if (!expanded)
        return -1;
    strlist_add_owned(words, TAKE(expanded));
    return 0;
}
