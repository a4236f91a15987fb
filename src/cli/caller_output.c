#include "cli/caller_output.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

void caller_output_limit(struct async_writer *writer, const struct policy *policy)
{
    struct stat status;
    if (writer->loop && policy->file_size != UNLIMITED &&
        (fstat(writer->fd, &status) < 0 || S_ISREG(status.st_mode)))
        writer->room = policy->file_size;
}

void caller_output_note_loss(const struct async_writer *writer, struct result *result)
{
    if (!writer->broken || writer->broken_errno == EPIPE)
        return;
    if (writer->room) {
        result_fail(result, STATUS_SETUP_FAILED, "cannot pass the output on: %s",
                    strerror(writer->broken_errno));
    } else if (result->status == STATUS_EXITED || result->status == STATUS_SIGNALED) {
        result->signal = SIGXFSZ;
        result_fail(result, STATUS_SIGNALED,
                    "its output was cut at the limit for a file (raise --file-size)");
    }
}
