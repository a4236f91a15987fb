/* --lang: a snippet in a fresh sandbox. */
#include "modes/modes.h"

#include "base/io.h"
#include "console/console.h"
#include "console/report.h"
#include "console/request.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Past the limit it stops reading, and leaves the refusal to snippet_prepare(). */
static int read_code(const struct invocation *invocation, struct buffer *code, struct error *error)
{
    if (invocation->code) {
        buffer_add_string(code, invocation->code);
    } else if (invocation->code_file) {
        if (read_file(AT_FDCWD, invocation->code_file, SNIPPET_MAX_BYTES, code) < 0 &&
            errno != EFBIG)
            return fail_errno(error, "--code-file: cannot read %.300s", invocation->code_file);
    } else if (read_all(STDIN_FILENO, SNIPPET_MAX_BYTES, code) < 0 && errno != EFBIG) {
        return fail_errno(error, "cannot read the code from standard input");
    } else if (code->length == 0) {
        return fail(error, "--lang: no code (give --code, --code-file, or code on standard input)");
    }
    return 0;
}

int snippet_from_invocation(struct snippet *snippet, struct job_spec *spec,
                            const struct invocation *invocation, struct buffer *code,
                            struct error *error)
{
    if (read_code(invocation, code, error) < 0)
        return -1;
    spec->input_kind = invocation->code || invocation->code_file ? INPUT_FD : INPUT_BYTES;
    spec->input_fd = STDIN_FILENO;
    return snippet_prepare(snippet, spec, invocation->lang, code->data, code->length,
                           invocation->command, error);
}

static void amend(void *snippet, struct result *result)
{
    snippet_amend(snippet, result);
}

int mode_snippet(const struct invocation *invocation)
{
    struct error error;
    AUTO_BUFFER struct buffer code = {0};
    AUTO_SNIPPET struct snippet snippet = {0};
    struct job_spec spec = {.policy = &invocation->policy};
    if (snippet_from_invocation(&snippet, &spec, invocation, &code, &error) < 0)
        return report_failure(invocation, STATUS_INVALID_POLICY, error.text);
    struct loop *loop = loop_create();
    int status = console_run(invocation, loop, &spec,
                             &(struct console_hooks){.amend = amend, .context = &snippet});
    loop_free(loop);
    return status;
}
