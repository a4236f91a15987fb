/* A command, a snippet (--lang) or a tool call (--call), in a fresh sandbox. */
#include "modes/modes.h"

#include "console/console.h"
#include "console/report.h"
#include "console/request.h"

static void amend(void *request, struct result *result)
{
    console_request_amend(request, result);
}

int mode_run(const struct invocation *invocation)
{
    struct error error;
    AUTO_CONSOLE_REQUEST struct console_request request = {.invocation = invocation};
    if (console_request_read(&request, &invocation->policy, &error) < 0)
        return report_failure(invocation, STATUS_INVALID_POLICY, error.text);
    struct loop *loop = loop_create();
    int status = console_run(invocation, loop, &request.spec,
                             &(struct console_hooks){.amend = amend, .context = &request});
    loop_free(loop);
    return status;
}
