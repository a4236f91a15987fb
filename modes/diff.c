/* --diff DIR [PATH...] */
#include "modes/modes.h"

#include "base/io.h"
#include "console/layer_answer.h"
#include "run/result.h"
#include "workspace/patch.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

int mode_diff(const struct invocation *invocation)
{
    AUTO_LAYER_ANSWER struct layer_answer answer = {0};
    AUTO_LAYER struct layer layer;
    AUTO_STRLIST struct strlist paths = {0};
    if (open_named_layer(invocation, LAYER_LOOK, &layer, &paths, &answer.error) == 0 &&
        patch_print(&layer, &paths, STDOUT_FILENO, &answer.error) == 0)
        return 0;
    if (answer.error.code == EPIPE)
        return 128 + SIGPIPE;
    /* Not on standard output, where it could pass for a part of the patch. */
    AUTO_BUFFER struct buffer line = {0};
    layer_answer_fail(&answer);
    buffer_add_string(&line, "sbxrun: ");
    layer_answer_add_text(&line, &answer);
    (void)write_all(STDERR_FILENO, line.data, line.length);
    return EXIT_OWN_FAILURE;
}
