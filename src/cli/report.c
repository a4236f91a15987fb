/* Delivers the result to files and to the standard streams.
 *
 * sbxrun writes the files of --result and --learn with the caller's rights, often in a directory
 * that the command could write to. A command that put a symlink at the name, or in place of a
 * parent directory, could make sbxrun overwrite any file of the caller's. So the directory is
 * resolved before the command starts, and is opened afterwards through no symlink. The text goes to
 * a new file with a random name (O_EXCL), which is then renamed into place. rename() replaces a
 * symlink and does not follow it, and a reader sees the whole result or none. A pipe or a device is
 * opened before the command starts.
 *
 * References: openat2(2), open(2), rename(2).
 * Tests: tests/guard-files.bats, tests/learn.bats */
#include "cli/report.h"

#include "cli/answer.h"
#include "cli/console.h"
#include "cli/diagnostics.h"
#include "job/policy_tool.h"
#include "json.h"
#include "plan/plan.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/record.h"
#include "util/secret_mask.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where --result goes. */
static struct {
    bool is_prepared;
    char *directory; /* for a regular file */
    int stream;      /* for a pipe or device, else -1 */
} destination = {.stream = -1};

char *report_find_directory(const struct invocation *invocation, const char *path,
                            struct error *error)
{
    struct stat status;
    if ((lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) || !*path_name(path)) {
        fail(error, "it is a directory (name a file)");
        return NULL;
    }
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *directory = plan_resolve_host_path(&invocation->policy, parent, error);
    if (directory && access(directory, W_OK | X_OK) < 0) {
        fail_errno(error, "cannot write in %s", directory);
        return NULL;
    }
    return TAKE(directory);
}

static int prepare_file(const struct invocation *invocation, struct error *error)
{
    const char *path = invocation->result_path;
    struct stat status = {0};
    if ((starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/")) ||
        starts_with(path, "/proc/") || (lstat(path, &status) == 0 && S_ISFIFO(status.st_mode))) {
        /* A command could have left a pipe there that nobody reads. */
        destination.stream = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        return destination.stream < 0 ? fail_errno(error, "cannot open it") : 0;
    }
    destination.directory = report_find_directory(invocation, path, error);
    return destination.directory ? 0 : -1;
}

int report_prepare(const struct invocation *invocation, struct error *error)
{
    destination.is_prepared = true;
    if (invocation->result_path && prepare_file(invocation, error) < 0)
        return fail_context(error, "--result %s", invocation->result_path);
    int flags = invocation->result_fd < 0 ? O_WRONLY : fcntl(invocation->result_fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return fail(error, "--result-fd %d: it is not open for writing (add %d>FILE)",
                    invocation->result_fd, invocation->result_fd);
    return 0;
}

int report_replace_file(const char *parent, const char *name, const struct buffer *text)
{
    unsigned random;
    AUTO_CLOSE int directory = open_no_symlinks(AT_FDCWD, parent, O_PATH, 0);
    if (directory < 0 || getrandom(&random, sizeof random, 0) < 0)
        return -1;
    AUTO_FREE char *temporary = format_string(".sbxrun-result-%08x", random);
    AUTO_CLOSE int fd = open_beneath(directory, temporary, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0)
        return -1;
    if (write_all(fd, text->data, text->length) == 0 && close(take_fd(&fd)) == 0 &&
        renameat(directory, temporary, directory, name) == 0)
        return 0;
    int cause = errno;
    (void)unlinkat(directory, temporary, 0);
    errno = cause;
    return -1;
}

/* An answer on its way out. If one destination fails, the others are told so, since the exit code
 * in every copy must be the one that sbxrun exits with. */
struct delivery {
    const struct invocation *invocation;
    struct buffer *json;
    int status;
    bool prints_error_later;
    struct error error;
};

static bool uses_diagnostics(const struct invocation *invocation)
{
    /* An MCP client takes everything on standard output for a message of the protocol. */
    return invocation->stream || console_is_interactive(invocation) || invocation->mode == MODE_MCP;
}

bool report_is_for_person(const struct invocation *invocation)
{
    return !invocation->format_given && !invocation->events && isatty(STDOUT_FILENO) &&
           isatty(STDERR_FILENO);
}

/* Then the result has nothing to add to its error. */
static bool never_ran(const struct result *result)
{
    return result->status >= STATUS_NOT_FOUND && !result->output_bytes[STREAM_STDOUT] &&
           !result->output_bytes[STREAM_STDERR];
}

static void put_result(struct buffer *out, const char *event, const struct result *result,
                       bool base64)
{
    json_begin_object(out, NULL);
    if (event)
        json_put_string(out, "event", event);
    result_put_members(out, result, base64);
    json_end_object(out);
}

static int write_line(int fd, const struct buffer *json)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s\n", json->data);
    return record_write(fd, &line);
}

static int replace_result_file(const struct invocation *invocation, const struct buffer *json)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s\n", json->data);
    const char *name = path_name(invocation->result_path);
    if (report_replace_file(destination.directory, name, &line) == 0)
        return 0;
    /* What is there would pass for the result of this run. */
    int cause = errno;
    AUTO_CLOSE int directory = open_no_symlinks(AT_FDCWD, destination.directory, O_PATH, 0);
    if (directory >= 0)
        (void)unlinkat(directory, name, 0);
    errno = cause;
    return -1;
}

/* Takes the cause from errno. The file of --result is the one copy that can still be corrected. */
static void fail_to_deliver(struct delivery *delivery, const char *where)
{
    struct error *error = &delivery->error;
    fail_errno(error, "cannot deliver the result to %s", where);
    fail_hint(error, "its exit code was %d", delivery->status);
    if (!delivery->prints_error_later || delivery->status == EXIT_OWN_FAILURE)
        diagnostics_print_line("", error->text);
    if (delivery->status != EXIT_OWN_FAILURE)
        answer_mark_failed(delivery->json, error->text);
    delivery->status = EXIT_OWN_FAILURE;
    if (destination.directory)
        (void)replace_result_file(delivery->invocation, delivery->json);
}

/* `may_lack_fd` ignores a failure of --result-fd, since a wrong descriptor may be the very error
 * that is being reported. */
static void write_to_files(struct delivery *delivery, bool may_lack_fd)
{
    const struct invocation *invocation = delivery->invocation;
    struct error ignored;
    if (!destination.is_prepared)
        (void)report_prepare(invocation, &ignored);
    if ((destination.directory && replace_result_file(invocation, delivery->json) < 0) ||
        (destination.stream >= 0 && write_line(destination.stream, delivery->json) < 0))
        fail_to_deliver(delivery, "--result");
    if (invocation->result_fd >= 0 && write_line(invocation->result_fd, delivery->json) < 0 &&
        !may_lack_fd)
        fail_to_deliver(delivery, "--result-fd");
}

int report_to_files(const struct invocation *invocation, struct result *result)
{
    if (!invocation->result_path && invocation->result_fd < 0)
        return result->exit_code;
    AUTO_BUFFER struct buffer json = {0};
    put_result(&json, NULL, result, invocation->base64);
    struct delivery delivery = {invocation, &json, result->exit_code,
                                .prints_error_later = uses_diagnostics(invocation)};
    write_to_files(&delivery, result->status == STATUS_INVALID_POLICY);
    if (delivery.status != result->exit_code)
        result_fail(result, STATUS_SETUP_FAILED, "%s", delivery.error.text);
    return result->exit_code;
}

/* Ends the line of compact JSON and prints it, indented on a terminal. */
static int print_json(struct buffer *json)
{
    AUTO_BUFFER struct buffer indented = {0};
    struct buffer *text = isatty(STDOUT_FILENO) ? &indented : json;
    if (text == &indented)
        json_indent(&indented, json->data, json->length);
    buffer_add_char(text, '\n');
    return write_all(STDOUT_FILENO, text->data, text->length);
}

int report_to_console(const struct invocation *invocation, const struct result *result)
{
    if (uses_diagnostics(invocation) || (never_ran(result) && report_is_for_person(invocation))) {
        diagnostics_print(invocation, result);
        return result->exit_code;
    }
    AUTO_BUFFER struct buffer text = {0};
    int status;
    if (invocation->events) {
        put_result(&text, "result", result, invocation->base64);
        buffer_add_char(&text, '\n');
        status = write_all(STDOUT_FILENO, text.data, text.length);
    } else if (invocation->format == FORMAT_TEXT) {
        result_add_text(&text, result);
        status = write_all(STDOUT_FILENO, text.data, text.length);
    } else {
        put_result(&text, NULL, result, invocation->base64);
        status = print_json(&text);
    }
    /* A reader that has closed the pipe is not an error. */
    if (status == 0 || errno == EPIPE)
        return result->exit_code;
    int cause = errno;
    buffer_resize(&text, 0);
    put_result(&text, NULL, result, invocation->base64);
    errno = cause;
    fail_to_deliver(&(struct delivery){invocation, &text, .status = result->exit_code},
                    "standard output");
    return EXIT_OWN_FAILURE;
}

int report_failure(const struct invocation *invocation, enum run_status status, const char *reason)
{
    struct result result = {0};
    AUTO_STRLIST struct strlist secrets = {0};
    policy_add_secret_values(&invocation->policy, &secrets);
    AUTO_FREE char *masked = masked_message(&secrets, reason);
    result_fail(&result, status, "%s", masked);
    /* Even a call that never ran has a value. */
    if (invocation->mode == MODE_CALL)
        tool_amend(&result);
    report_to_files(invocation, &result);
    int exit_status = report_to_console(invocation, &result);
    result_free(&result);
    return exit_status;
}

int report_value(const struct invocation *invocation, struct buffer *json,
                 const struct buffer *text, int status)
{
    struct delivery delivery = {invocation, json, .status = status};
    write_to_files(&delivery, false);
    int shown = invocation->format == FORMAT_TEXT
                    ? write_all(STDOUT_FILENO, text->data, text->length)
                    : print_json(json);
    if (shown < 0 && errno != EPIPE)
        fail_to_deliver(&delivery, "standard output");
    return delivery.status;
}

int report_value_to_files(const struct invocation *invocation, struct buffer *json, int status)
{
    struct delivery delivery = {invocation, json, .status = status};
    write_to_files(&delivery, false);
    return delivery.status;
}

void report_correct_file(const struct invocation *invocation, const struct result *result)
{
    AUTO_BUFFER struct buffer json = {0};
    put_result(&json, NULL, result, invocation->base64);
    if (destination.directory)
        (void)replace_result_file(invocation, &json);
}
