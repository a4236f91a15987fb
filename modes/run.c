/* sbxrun COMMAND */
#include "console/console.h"
#include "modes/modes.h"

#include <unistd.h>

int mode_run(const struct invocation *invocation)
{
    struct job_spec spec = {.argv = invocation->command,
                            .policy = &invocation->policy,
                            .input_kind = INPUT_FD,
                            .input_fd = STDIN_FILENO};
    struct loop *loop = loop_create();
    int status = console_run(invocation, loop, &spec, NULL);
    loop_free(loop);
    return status;
}
