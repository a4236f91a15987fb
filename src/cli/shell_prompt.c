#include "cli/shell_prompt.h"

#include "util/path.h"
#include "util/text.h"

#include <string.h>

#define MARK "(sbxrun) "

/* The system's bashrc sets PS1 anew, so bash adds the mark just before it prompts. */
#define BASH_COMMAND "PS1=\"" MARK "${PS1#\"" MARK "\"}\""

static bool is_set_by(const struct policy *policy, const char *name)
{
    return strlist_get(&policy->env, name) || strlist_has(&policy->env, name) ||
           strlist_has(&policy->unset_env, name);
}

static bool will_prompt(char *const *argv)
{
    for (char *const *word = argv + 1; *word; word++)
        if (**word != '-')
            return false;
    return is_among(path_name(argv[0]), "sh bash dash ash zsh fish ksh mksh csh tcsh");
}

bool shell_prompt_mark(struct job_spec *spec)
{
    const struct policy *policy = spec->policy;
    if (policy->backend == BACKEND_NONE)
        return false;
    if (!is_set_by(policy, "SBXRUN_CONFINED"))
        strlist_add(&spec->set_env, "SBXRUN_CONFINED=1");
    if (!will_prompt(spec->argv))
        return false;
    const char *shell = path_name(spec->argv[0]);
    if (is_set_by(policy, "PS1") || is_set_by(policy, "PROMPT_COMMAND"))
        return true;
    strlist_set(&spec->set_env, "PS1", strcmp(shell, "zsh") == 0 ? MARK "%~%# " : MARK "$ ");
    strlist_set(&spec->set_env, "PROMPT_COMMAND", BASH_COMMAND);
    return true;
}
