/* The modes that print something about sbxrun or its policy, and run nothing. */
#include "cli/mode_print.h"
#include "cli/diagnostics.h"
#include "cli/modes.h"
#include "cli/report.h"
#include "job/result.h"
#include "policy/import_srt.h"
#include "policy/options.h"
#include "policy/policy_files.h"
#include "policy/policy_write.h"
#include "util/io.h"
#include "util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define HELP_COLUMN 27

static const char introduction[] =
    "Usage: sbxrun [OPTION...] [--] COMMAND [ARG...]\n"
    "Runs COMMAND in a sandbox and prints one JSON result.\n"
    "\n"
    "Examples:\n"
    "  sbxrun python3 -m unittest                 this directory only, no network\n"
    "  sbxrun --stream --timeout 10m make         plain output, and more time\n"
    "  sbxrun --allow-host example.org curl -sI https://example.org\n"
    "  sbxrun --preset strict --lang python --code 'print(6 * 7)'\n"
    "  sbxrun --dry-run --format text make clean  see what it would change\n"
    "  sbxrun --tty bash                          a confined shell\n"
    "  sbxrun --check --format text               what this host can enforce\n";

static const char conclusion[] =
    "\n"
    "Exit status: the command's own; 124 timeout; 125 sbxrun's own failure;\n"
    "126 not executable; 127 not found; 128+N signal N.\n"
    "A policy flag is also a JSON key: --allow-host x is \"allow_host\": [\"x\"].\n"
    "See sbxrun(1) and sbxrun-policy(5).\n";

static void describe_usage(struct buffer *out)
{
    buffer_add_string(out, introduction);
    OPTION_EACH (option) {
        if (option->heading)
            buffer_printf(out, "\n%s:\n", option->heading);
        if (option_arity(option) < 0)
            continue;
        size_t start = out->length;
        buffer_add_string(out, "  ");
        if (option->letter)
            buffer_printf(out, "-%c, ", option->letter);
        buffer_printf(out, "--%s %s", option->name, option->operand ? option->operand : "");
        buffer_printf(out, "%*s%s\n", HELP_COLUMN - (int)(out->length - start), "", option->help);
    }
    buffer_add_string(out, conclusion);
}

static int print(const struct buffer *text)
{
    if (write_all(STDOUT_FILENO, text->data, text->length) == 0 || errno == EPIPE)
        return 0;
    perror("sbxrun: cannot write to standard output");
    return EXIT_OWN_FAILURE;
}

/* Always indented, because these become files that people edit. */
static int print_json(const struct invocation *invocation, struct buffer *json)
{
    AUTO_BUFFER struct buffer text = {0};
    json_indent(&text, json->data, json->length);
    buffer_add_char(&text, '\n');
    return report_value_to_files(invocation, json, print(&text));
}

int print_brief_usage(void)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s\nFor the options, run sbxrun --help.\n", introduction);
    (void)write_all(STDERR_FILENO, text.data, text.length);
    return EXIT_OWN_FAILURE;
}

int mode_help(const struct invocation *invocation)
{
    (void)invocation;
    AUTO_BUFFER struct buffer text = {0};
    describe_usage(&text);
    return print(&text);
}

int mode_version(const struct invocation *invocation)
{
    (void)invocation;
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_string(&text, "sbxrun " SBXRUN_VERSION "\n");
    return print(&text);
}

int mode_print_policy(const struct invocation *invocation)
{
    AUTO_BUFFER struct buffer json = {0};
    policy_write(&json, NULL, &invocation->policy);
    return print_json(invocation, &json);
}

int mode_import_srt(const struct invocation *invocation)
{
    struct error error;
    AUTO_BUFFER struct buffer text = {0}, json = {0};
    AUTO_STRLIST struct strlist notes = {0};
    AUTO_FREE char *path = path_type.read_text(invocation->operand, &error);
    AUTO_JSON cJSON *settings = path && policy_file_load(path, &text, &error) == 0
                                    ? json_parse_with_comments(text.data, text.length, &error)
                                    : NULL;
    if (!settings || import_srt(settings, &json, &notes, &error) < 0) {
        fail_context(&error, "--import-srt %.300s", invocation->operand);
        /* Standard output usually goes to the new policy's file, where nobody would look. */
        if (!report_is_for_person(invocation))
            diagnostics_print_line("", error.text);
        return report_failure(invocation, STATUS_INVALID_POLICY, error.text);
    }
    STRLIST_EACH (note, &notes)
        diagnostics_print_line("", note);
    return print_json(invocation, &json);
}

int mode_print_schema(const struct invocation *invocation)
{
    AUTO_BUFFER struct buffer json = {0};
    describe_schema(&json);
    return print_json(invocation, &json);
}

int mode_completions(const struct invocation *invocation)
{
    AUTO_BUFFER struct buffer text = {0};
    describe_completions(&text, invocation->operand);
    return print(&text);
}
