/* --in: a command, a snippet or a tool call in a named sandbox. The job runs from this process, so
 * the terminal, the output modes and signals work just as they do for a fresh sandbox. */
#include "console/console.h"
#include "console/report.h"
#include "console/request.h"
#include "live/site.h"
#include "modes/modes.h"
#include "policy/narrow.h"
#include "run/changes.h"

#include <unistd.h>

struct guest {
    const struct invocation *invocation;
    struct site *site;
    struct policy policy;
    struct job_spec spec;
    struct buffer input;
    struct snippet snippet;
    struct toolset toolset;
};

static struct job *start(void *context, struct loop *loop, const struct job_spec *spec)
{
    (void)loop;
    struct guest *guest = context;
    return site_run(guest->site, spec, guest->invocation->operand);
}

static void amend(void *context, struct result *result)
{
    struct guest *guest = context;
    if (guest->site)
        changes_add_current(result, guest->site->venue);
    if (guest->invocation->mode == MODE_CALL)
        tool_amend(result);
    else if (guest->snippet.language)
        snippet_amend(&guest->snippet, result);
}

static int prepare_call(struct guest *guest, struct error *error)
{
    const struct policy *ceiling = guest->site->ceiling;
    const struct tool *tool;
    if (toolset_load(&guest->toolset, ceiling, error) < 0 ||
        !(tool = toolset_find(&guest->toolset, guest->invocation->operand, error)))
        return -1;
    if (policy_narrow(&guest->policy, ceiling, tool->policy, "", error) < 0)
        return fail_context(error, "the policy of %s", tool->name);
    return tool_from_input(tool, &guest->spec, &guest->input, error);
}

static int prepare(struct guest *guest, struct error *error)
{
    const struct invocation *invocation = guest->invocation;
    guest->spec.policy = &guest->policy;
    if (invocation->mode == MODE_CALL)
        return prepare_call(guest, error);
    policy_copy(&guest->policy, guest->site->ceiling);
    if (invocation->lang)
        return snippet_from_invocation(&guest->snippet, &guest->spec, invocation, &guest->input,
                                       error);
    guest->spec.argv = invocation->command;
    guest->spec.input_kind = INPUT_FD;
    guest->spec.input_fd = STDIN_FILENO;
    return 0;
}

int mode_in(const struct invocation *invocation)
{
    struct error error;
    struct result failure = {0};
    struct loop *loop = loop_create();
    struct guest guest = {invocation, .site = site_join(loop, invocation, &failure)};
    int status;
    if (guest.site && prepare(&guest, &error) == 0) {
        status = console_run(invocation, loop, &guest.spec,
                             &(struct console_hooks){start, amend, &guest});
    } else {
        if (guest.site)
            result_fail(&failure, STATUS_INVALID_POLICY, "%s", error.text);
        amend(&guest, &failure);
        status = report_result(invocation, &failure);
    }
    if (guest.site)
        site_close(guest.site, "client_gone");
    policy_free(&guest.policy);
    buffer_free(&guest.input);
    snippet_free(&guest.snippet);
    toolset_free(&guest.toolset);
    result_free(&failure);
    loop_free(loop);
    return status;
}
