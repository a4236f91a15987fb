/* --call: one of the policy's tools, in a fresh sandbox. */
#include "modes/modes.h"

#include "base/encoding.h"
#include "base/io.h"
#include "console/console.h"
#include "console/report.h"
#include "console/request.h"
#include "policy/narrow.h"

#include <errno.h>
#include <unistd.h>

int tool_from_input(const struct tool *tool, struct job_spec *spec, struct buffer *arguments,
                    struct error *error)
{
    /* Past the limit it stops reading, and leaves the refusal to tool_prepare(). */
    if (!isatty(STDIN_FILENO) && read_all(STDIN_FILENO, TOOL_MAX_ARGUMENT_BYTES, arguments) < 0 &&
        errno != EFBIG)
        return fail_errno(error, "cannot read the arguments from standard input");
    if (arguments->length <= TOOL_MAX_ARGUMENT_BYTES && convert_to_utf8(arguments, error) < 0)
        return fail_context(error, "the arguments of %s", tool->name);
    return tool_prepare(tool, spec, arguments->data, arguments->length, error);
}

/* Even a call that never ran has a value. */
static int refuse(const struct invocation *invocation, const struct error *error)
{
    struct result result = {0};
    result_fail(&result, STATUS_INVALID_POLICY, "%s", error->text);
    tool_amend(&result);
    int status = report_result(invocation, &result);
    result_free(&result);
    return status;
}

static void amend(void *context, struct result *result)
{
    (void)context;
    tool_amend(result);
}

int mode_call(const struct invocation *invocation)
{
    struct error error;
    AUTO_TOOLSET struct toolset toolset = {0};
    const struct tool *tool = NULL;
    if (toolset_load(&toolset, &invocation->policy, &error) < 0 ||
        !(tool = toolset_find(&toolset, invocation->operand, &error)))
        return refuse(invocation, &error);
    AUTO_POLICY struct policy policy = {0};
    if (policy_narrow(&policy, &invocation->policy, tool->policy, "", &error) < 0) {
        fail_context(&error, "the policy of %s", tool->name);
        return refuse(invocation, &error);
    }
    AUTO_BUFFER struct buffer arguments = {0};
    struct job_spec spec = {.policy = &policy};
    if (tool_from_input(tool, &spec, &arguments, &error) < 0)
        return refuse(invocation, &error);

    struct loop *loop = loop_create();
    int status = console_run(invocation, loop, &spec, &(struct console_hooks){.amend = amend});
    loop_free(loop);
    return status;
}
