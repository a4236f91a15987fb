#include "cli/mode_print.h"

#include "policy/options.h"

#include <string.h>

static enum completion completion_of(const struct option *option)
{
    return option->type ? option->type->completion : COMPLETE_NOTHING;
}

/* Adds the option's choices between `before` and `after`, or else its entry of `actions`.
 * `substitution` is what the shell wants before the parenthesis of a command substitution. */
static void add_action(struct buffer *out, const struct option *option, const char *before,
                       const char *after, const char *substitution, const char *const *actions)
{
    if (!option->type || !option->type->choices) {
        buffer_add_string(out, actions[completion_of(option)]);
        return;
    }
    const char *const *choice = option->type->choices;
    for (; *choice; choice++)
        buffer_printf(out, "%s%s", choice == option->type->choices ? before : " ", *choice);
    if (option->type == &preset_type) /* The caller's own are listed after the built-in ones. */
        buffer_printf(out,
                      " %s(env sbxrun --list-presets --format text 2>/dev/null | sed 1,%dd | cut "
                      "-d\" \" -f1)",
                      substitution, (int)(choice - option->type->choices));
    buffer_add_string(out, after);
}

/* Adds the help, for use between single quotes. */
static void add_help(struct buffer *out, const struct option *option)
{
    for (const char *at = option->help; *at; at++) {
        if (*at == '\'')
            buffer_add_string(out, "'\\''");
        else
            buffer_add_char(out, *at);
    }
}

static const char bash_start[] =
    "# bash completion for sbxrun\n"
    "_sbxrun() {\n"
    "    local current=${COMP_WORDS[COMP_CWORD]} index word values=0 kind=() ended=\n"
    "    for ((index = 1; index < COMP_CWORD; index++)); do\n"
    "        word=${COMP_WORDS[index]}\n"
    "        # bash splits NAME=VALUE and HOST:PORT into three words.\n"
    "        if [[ $word == [=:] ]]; then\n"
    "            ((values)) || values=1 kind=(-f)\n"
    "        elif ((values)); then\n"
    "            values=$((values - 1))\n"
    "        elif [[ $ended || $word != -* ]]; then\n"
    "            if declare -F _command_offset >/dev/null; then\n"
    "                _command_offset \"$index\"\n"
    "            else\n"
    "                compopt -o default 2>/dev/null\n"
    "            fi\n"
    "            return\n"
    "        else\n"
    "            case $word in\n"
    "            --) ended=1 ;;\n";

static const char bash_end[] =
    "')\n"
    "    elif ((!values)); then\n"
    "        kind=(-c)\n"
    "    fi\n"
    "    [[ $current != = ]] || current=\n"
    "    [[ ${kind[0]} != -f ]] || compopt -o filenames 2>/dev/null\n"
    "    mapfile -t COMPREPLY < <(compgen \"${kind[@]}\" -- \"$current\")\n"
    "}\n"
    "complete -F _sbxrun sbxrun\n";

static void add_bash(struct buffer *out)
{
    static const char *const actions[] = {[COMPLETE_NOTHING] = "-W ''",
                                          [COMPLETE_FILE] = "-f",
                                          [COMPLETE_PROGRAM] = "-c",
                                          [COMPLETE_VARIABLE] = "-e"};
    buffer_add_string(out, bash_start);
    OPTION_EACH (option) {
        if (option_arity(option) <= 0)
            continue;
        buffer_add_string(out, "            ");
        if (option->letter) /* it may end a run of letters */
            buffer_printf(out, "-%c | -[!-]*%c | ", option->letter, option->letter);
        buffer_printf(out, "--%s) values=%d kind=(", option->name, option_arity(option));
        add_action(out, option, "-W '", "'", "$", actions);
        buffer_add_string(out, ") ;;\n");
    }
    buffer_add_string(out, "            esac\n"
                           "        fi\n"
                           "    done\n"
                           "    if ((!values)) && [[ ! $ended && $current == -* ]]; then\n"
                           "        kind=(-W '");
    OPTION_EACH (option)
        if (option_arity(option) >= 0)
            buffer_printf(out, "\n            --%s", option->name);
    buffer_add_string(out, bash_end);
}

static void add_zsh(struct buffer *out)
{
    static const char *const actions[] = {[COMPLETE_NOTHING] = " ",
                                          [COMPLETE_FILE] = "_files",
                                          [COMPLETE_PROGRAM] = "_command_names -e",
                                          [COMPLETE_VARIABLE] = "_parameters"};
    buffer_add_string(out, "#compdef sbxrun\n_arguments -s -S \\\n");
    OPTION_EACH (option) {
        if (option_arity(option) < 0)
            continue;
        bool repeats = option->shape == SHAPE_LIST || option->shape == SHAPE_PAIRS;
        if (option->letter)
            buffer_printf(out, "  {-%c%s,--%s%s}'[", option->letter, option->operand ? "+" : "",
                          option->name, option->operand ? "=" : "");
        else
            buffer_printf(out, "  '%s--%s%s[", repeats ? "*" : "", option->name,
                          option->operand ? "=" : "");
        add_help(out, option);
        buffer_add_char(out, ']');
        for (int i = 0; i < option_arity(option); i++) {
            buffer_printf(out, ":%s:", option->name);
            add_action(out, option, "{compadd -- ", "}", "$", actions);
        }
        buffer_add_string(out, "' \\\n");
    }
    buffer_add_string(out, "  '(-)1:command:_command_names -e' \\\n  '*::argument:_normal'\n");
}

static const char fish_end[] =
    "        case '-*'\n"
    "            set -e words[1]\n"
    "        case '*'\n"
    "            break\n"
    "        end\n"
    "    end\n"
    "    set -q words[1]; and echo (string escape -- $words)\n"
    "end\n"
    "function __sbxrun_delegate -d 'Complete the command as if it stood alone'\n"
    "    set -l command (__sbxrun_command)\n"
    "    set -l token (commandline -ct)\n"
    "    complete --do-complete=\"$command $token\"\n"
    "end\n"
    "complete -c sbxrun -f -a '(__sbxrun_delegate)'\n";

static void add_fish_cases(struct buffer *out, int arity)
{
    buffer_add_string(out, "        case");
    OPTION_EACH (option) {
        if (option_arity(option) == arity)
            buffer_printf(out, " --%s", option->name);
        if (option_arity(option) == arity && option->letter)
            buffer_printf(out, " -%c", option->letter);
    }
    buffer_printf(out, "\n            set words $words[%d..]\n", arity + 2);
}

static void add_fish(struct buffer *out)
{
    static const char *const actions[] = {[COMPLETE_NOTHING] = " -x",
                                          [COMPLETE_FILE] = " -r -F",
                                          [COMPLETE_PROGRAM] = " -x -a '(__fish_complete_command)'",
                                          [COMPLETE_VARIABLE] = " -x -a '(set -nx)'"};
    buffer_add_string(out, "# fish completion for sbxrun\n"
                           "function __sbxrun_command -d 'Print the words after the options'\n"
                           "    set -l words (commandline -opc)[2..]\n"
                           "    while set -q words[1]\n"
                           "        switch $words[1]\n");
    add_fish_cases(out, 1);
    add_fish_cases(out, 2);
    buffer_add_string(out, fish_end);
    OPTION_EACH (option) {
        if (option_arity(option) < 0)
            continue;
        buffer_printf(out, "complete -c sbxrun -n 'not __sbxrun_command >/dev/null' -l %s",
                      option->name);
        if (option->letter)
            buffer_printf(out, " -s %c", option->letter);
        if (option->operand)
            add_action(out, option, " -x -a '", "'", "", actions);
        buffer_add_string(out, " -d '");
        add_help(out, option);
        buffer_add_string(out, "'\n");
    }
}

void describe_completions(struct buffer *out, const char *shell)
{
    if (strcmp(shell, "bash") == 0)
        add_bash(out);
    else if (strcmp(shell, "zsh") == 0)
        add_zsh(out);
    else
        add_fish(out);
}
