#include "cli/learn_file.h"

#include "cli/report.h"
#include "explain/learn.h"
#include "json.h"
#include "policy/policy_write.h"
#include "util/memory.h"
#include "util/path.h"

#include <string.h>

char *learn_prepare(const struct invocation *invocation, struct error *error)
{
    char *directory = NULL;
    if (invocation->policy.backend == BACKEND_NONE)
        fail(error, "--backend none observes nothing (choose another backend)");
    else
        directory = report_find_directory(invocation, invocation->learn, error);
    if (!directory)
        fail_context(error, "--learn %s", invocation->learn);
    return directory;
}

/* Only the keys that differ from the preset, so that each line of the file says something. */
static void write_differences(struct buffer *out, const struct policy *policy)
{
    struct policy preset;
    policy_init(&preset, policy->preset);
    json_begin_object(out, NULL);
    POLICY_OPTION_EACH (option) {
        AUTO_BUFFER struct buffer ours = {0}, usual = {0};
        policy_write_value(&ours, NULL, policy, option);
        policy_write_value(&usual, NULL, &preset, option);
        if (strcmp(ours.data, usual.data) != 0 || strcmp(option->name, "preset") == 0 ||
            (strcmp(option->name, "allow-exec") == 0 && policy->allow_exec_given))
            policy_write_value(out, option_key(option).text, policy, option);
    }
    json_end_object(out);
    policy_free(&preset);
}

static int write_policy(const struct invocation *invocation, const char *directory,
                        const struct result *result, struct error *error)
{
    struct policy learnt;
    AUTO_BUFFER struct buffer compact = {0}, text = {0};
    int status = policy_learn(&learnt, &invocation->policy, &result->uses, error);
    if (status == 0 && (status = policy_check_writable(&learnt, error)) == 0)
        write_differences(&compact, &learnt);
    policy_free(&learnt);
    if (status < 0)
        return -1;
    json_indent(&text, compact.data, compact.length);
    buffer_add_char(&text, '\n');
    if (report_replace_file(directory, path_name(invocation->learn), &text) < 0)
        return fail_errno(error, "cannot write it");
    return 0;
}

void learn_finish(const struct invocation *invocation, const char *directory, struct result *result)
{
    struct error error;
    if (result->status >= STATUS_NOT_FOUND) /* it never ran */
        return;
    if (write_policy(invocation, directory, result, &error) < 0)
        result_fail(result, STATUS_SETUP_FAILED, "--learn %s: %s", invocation->learn, error.text);
    else if (!result_succeeded(result))
        strlist_add(&result->warnings, "--learn: the command failed, so the policy may be too "
                                       "narrow; what was denied is not in it (see denials)");
}
