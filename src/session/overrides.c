#include "session/overrides.h"

#include "policy/options.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_list(const struct strlist *a, const struct strlist *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!same_text(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

static bool same_value(const struct option *option, const struct policy *a, const struct policy *b)
{
    switch (option->shape) {
    case SHAPE_SWITCH:
        return OPTION_FIELD(bool, a, option) == OPTION_FIELD(bool, b, option);
    case SHAPE_CHOICE:
        return OPTION_FIELD(int, a, option) == OPTION_FIELD(int, b, option);
    case SHAPE_NUMBER:
        return OPTION_FIELD(uint64_t, a, option) == OPTION_FIELD(uint64_t, b, option);
    case SHAPE_LIST:
    case SHAPE_PAIRS:
        return same_list(&OPTION_FIELD(struct strlist, a, option),
                         &OPTION_FIELD(struct strlist, b, option));
    default:
        return same_text(OPTION_FIELD(char *, a, option), OPTION_FIELD(char *, b, option));
    }
}

const char *overrides_unenforceable(const struct policy *sandbox, const struct policy *command)
{
    POLICY_OPTION_EACH (option)
        if (!same_value(option, sandbox, command) &&
            !is_among(option->name, "timeout kill-after cpu-time max-output env tools languages"))
            return option->name;
    return sandbox->allow_exec_given == command->allow_exec_given ? NULL : "allow-exec";
}

struct strlist overrides_environment(const struct policy *sandbox, const struct job_spec *spec)
{
    struct strlist variables = {0};
    /* The list starts with the sandbox's own entries. One that is repeated later still counts. */
    for (size_t i = 0; i < spec->policy->env.count; i++) {
        const char *entry = spec->policy->env.items[i];
        if (i < sandbox->env.count && strcmp(entry, sandbox->env.items[i]) == 0)
            continue;
        if (strchr(entry, '='))
            strlist_add(&variables, entry);
        else if (getenv(entry))
            strlist_printf(&variables, "%s=%s", entry, getenv(entry));
    }
    strlist_add_all(&variables, &spec->set_env);
    return variables;
}
