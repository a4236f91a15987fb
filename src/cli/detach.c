/* --in NAME --detach, and --in NAME --list. The process forks, and the child becomes the command's
 * holder (session/holder.h). It answers on the caller's streams, and then lets go of them. */
#include "cli/detach.h"

#include "cli/descriptors.h"
#include "cli/modes.h"
#include "cli/report.h"
#include "cli/shell_prompt.h"
#include "json.h"
#include "pty.h"
#include "session/holder.h"
#include "session/session_remote.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_row(struct buffer *table, const cJSON *entry)
{
    int64_t id = 0, duration_ms = 0, exit_code;
    json_integer(json_get(entry, "id"), &id);
    json_integer(json_get(entry, "duration_ms"), &duration_ms);
    buffer_printf(table, "%4" PRId64 "  %-14s ", id, json_text(json_get(entry, "status")));
    if (json_integer(json_get(entry, "exit_code"), &exit_code))
        buffer_printf(table, "%4" PRId64, exit_code);
    else
        buffer_printf(table, "%4s", "-");
    buffer_printf(table, " %9.1fs  ", (double)duration_ms / 1000);
    const cJSON *command = json_get(entry, "command");
    text_add_printable(table, command->valuestring, json_length(command), "");
    buffer_add_char(table, '\n');
}

static int add_table(struct buffer *table, const struct buffer *json, struct error *error)
{
    AUTO_JSON cJSON *value = json_parse(json->data, json->length, error);
    if (!value)
        return -1;
    buffer_printf(table, "%4s  %-14s %4s %10s  %s\n", "ID", "STATUS", "EXIT", "TIME", "COMMAND");
    if (value->type == cJSON_Object)
        add_row(table, value);
    else
        JSON_EACH (entry, value)
            add_row(table, entry);
    return 0;
}

struct detached_request detach_request(const struct session *session, uint64_t id)
{
    struct detached_request request = {.id = id};
    snprintf(request.agent, sizeof request.agent, "%s", session->agent);
    return request;
}

static int describe(const struct invocation *invocation, struct session *session, uint64_t id,
                    struct buffer *json, struct buffer *table, struct error *error)
{
    struct detached_request request = detach_request(session, id);
    session_send(session, CONTROL_LIST_DETACHED, &request, sizeof request, -1);
    if (session_await_json(session, json, error) < 0)
        return -1;
    return invocation->format == FORMAT_TEXT ? add_table(table, json, error) : 0;
}

int detach_print(const struct invocation *invocation, struct session *session, uint64_t id)
{
    AUTO_BUFFER struct buffer json = {0}, table = {0};
    struct error error;
    if (describe(invocation, session, id, &json, &table, &error) < 0)
        return report_failure(invocation, STATUS_SETUP_FAILED, error.text);
    return report_value(invocation, &json, &table, 0);
}

int detach_with_session(const struct invocation *invocation,
                        int (*use)(const struct invocation *, struct session *))
{
    struct result failure = {0};
    struct loop *loop = loop_create();
    struct session *session = session_join(loop, invocation, &failure);
    int status = session ? use(invocation, session)
                         : report_failure(invocation, failure.status, failure.error);
    if (session)
        session_close(session, "client_gone");
    result_free(&failure);
    loop_free(loop);
    return status;
}

static int list(const struct invocation *invocation, struct session *session)
{
    return detach_print(invocation, session, 0);
}

int mode_list_detached(const struct invocation *invocation)
{
    return detach_with_session(invocation, list);
}

/* As under nohup, the command keeps a file or a pipe as its input, but not the caller's terminal.
 * A file is opened again, so that the caller's own place in it does not move later. */
static int keep_input(struct job_spec *spec, int *kept, struct error *error)
{
    struct stat status;
    if (spec->input_kind != INPUT_FD)
        return 0;
    spec->input_kind = spec->tty ? INPUT_OPEN : INPUT_BYTES;
    if (spec->tty || fstat(spec->input_fd, &status) < 0 ||
        !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)))
        return 0;
    /* Opening it again must not give the right to read to a descriptor that lacks it. */
    int access = fcntl(spec->input_fd, F_GETFL) & (O_ACCMODE | O_PATH);
    if (S_ISREG(status.st_mode) && (access == O_RDONLY || access == O_RDWR))
        *kept = open(fd_link(spec->input_fd).path, O_RDONLY | O_CLOEXEC);
    if (*kept < 0 || lseek(*kept, lseek(spec->input_fd, 0, SEEK_CUR), SEEK_SET) < 0) {
        close_fd(kept);
        *kept = fcntl(spec->input_fd, F_DUPFD_CLOEXEC, 0);
    }
    spec->input_kind = INPUT_FD;
    spec->input_fd = *kept;
    return *kept < 0 ? fail_errno(error, "cannot keep the command's input") : 0;
}

struct detachment {
    const struct invocation *invocation;
    const struct console_hooks *hooks;
    struct holder holder;
    struct descriptors descriptors;
    int caller; /* a socket, on which its process waits for an exit status */
};

static bool is_passed(const struct descriptors *descriptors, int fd)
{
    for (size_t i = 0; i < descriptors->count; i++)
        if (descriptors->passed[i].number == fd)
            return true;
    return false;
}

/* A pipe that stayed open would hang its reader. All of sbxrun's own descriptors close on exec. */
static int close_inherited(const struct descriptors *descriptors)
{
    AUTO_CLOSEDIR DIR *open_fds = open_directory(AT_FDCWD, "/proc/self/fd");
    for (struct dirent *entry; open_fds && (entry = next_entry(open_fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && !is_passed(descriptors, fd))
            close_fd(&fd);
    }
    return open_fds && chdir("/") == 0 ? detach_stdio() : -1;
}

static void release_caller(struct detachment *detachment, int status)
{
    if (detachment->caller >= 0)
        (void)message_send(detachment->caller, (uint32_t)status, NULL, 0, NULL, 0);
    close_fd(&detachment->caller);
}

static void step(const struct holder *holder)
{
    if (loop_step(holder->session->loop) < 0)
        _exit(EXIT_OWN_FAILURE); /* which ends the command, and the daemon lists that */
}

/* --result is for the command's result, so the answer to --detach does not go there. */
static int print_entry(const struct invocation *invocation, struct session *session)
{
    AUTO_BUFFER struct buffer json = {0}, text = {0};
    struct error error;
    int status = describe(invocation, session, session->last_call, &json, &text, &error);
    if (status == 0 && !text.length)
        buffer_printf(&text, "%s\n", json.data);
    if (status == 0 && write_all(STDOUT_FILENO, text.data, text.length) < 0 && errno != EPIPE)
        status = fail_errno(&error, "cannot print the command's ID");
    return status < 0 ? report_failure(invocation, STATUS_SETUP_FAILED, error.text) : 0;
}

static int announce(struct detachment *detachment)
{
    struct holder *holder = &detachment->holder;
    int status = print_entry(detachment->invocation, holder->session);
    /* Nobody has learnt of a command whose ID could not be printed. */
    if ((status != 0 || close_inherited(&detachment->descriptors) < 0) && holder->job)
        job_cancel(holder->job, SIGKILL);
    release_caller(detachment, status);
    return status;
}

/* A reader that has stopped must not make --cancel wait for ever. */
static void deliver_backlog(struct detachment *detachment)
{
    struct holder *holder = &detachment->holder;
    struct descriptors *descriptors = &detachment->descriptors;
    while (descriptors_have_backlog(descriptors) && !holder->is_cancelled &&
           !holder->session->ended)
        step(holder);
    descriptors_each(descriptors, relay_flush);
    if (descriptors_have_backlog(descriptors))
        strlist_add(&holder->result.warnings,
                    "the last output to a descriptor was dropped, since nothing was reading it");
    descriptors_note_loss(descriptors, &holder->result);
}

static void conclude(struct detachment *detachment)
{
    struct holder *holder = &detachment->holder;
    descriptors_each(&detachment->descriptors, relay_finish);
    deliver_backlog(detachment);
    detachment->hooks->amend(detachment->hooks->context, &holder->result);
    report_to_files(detachment->invocation, &holder->result);
}

static int hold(struct detachment *detachment, struct session *session, struct job_spec *spec)
{
    const struct invocation *invocation = detachment->invocation;
    struct holder *holder = &detachment->holder;
    struct error error;
    AUTO_CLOSE int input = -1;
    if (descriptors_open(&detachment->descriptors, invocation, spec, false, &error) < 0)
        return report_failure(invocation, STATUS_INVALID_POLICY, error.text);
    if ((setsid() < 0 && fail_errno(&error, "cannot detach the command")) ||
        keep_input(spec, &input, &error) < 0 || holder_open(holder, session, spec, &error) < 0)
        return report_failure(invocation, STATUS_SETUP_FAILED, error.text);
    holder->job = detachment->hooks->start(detachment->hooks->context, session->loop, spec);
    descriptors_each(&detachment->descriptors, relay_hand_over);
    while (holder->job && !holder->has_started)
        step(holder);
    int status = holder->has_started ? announce(detachment) : 0;
    while (holder->job)
        step(holder);
    conclude(detachment);
    if (!holder->has_started)
        status = report_to_console(invocation, &holder->result);
    holder_close(holder);
    return status;
}

static _Noreturn void exit_as_told(const struct invocation *invocation, int holder)
{
    AUTO_MESSAGE struct message answer;
    if (message_receive(holder, &answer, 0) > 0)
        _exit((int)answer.type);
    _exit(report_failure(invocation, STATUS_SETUP_FAILED,
                         "the process that was to hold the command has ended"));
}

int detach_run(const struct invocation *invocation, struct session *session, struct job_spec *spec,
               const struct console_hooks *hooks)
{
    struct job_spec actual = *spec;
    struct policy untimed = *spec->policy;
    untimed.timeout_ms = UNLIMITED;
    if (!spec->policy->timeout_given)
        actual.policy = &untimed;
    actual.merge_stderr = invocation->merge_stderr;
    actual.tty = invocation->tty;
    actual.columns = invocation->tty_columns;
    actual.rows = invocation->tty_rows;
    if (actual.tty && !actual.columns)
        terminal_size(&actual.columns, &actual.rows);
    actual.set_env = (struct strlist){0};
    strlist_add_all(&actual.set_env, &spec->set_env);
    if (actual.tty)
        (void)shell_prompt_mark(&actual);

    struct error error;
    int ends[2] = {-1, -1};
    pid_t holder = message_pair(ends) < 0 ? -1 : fork();
    close_fd(&ends[holder > 0]);
    if (holder > 0)
        exit_as_told(invocation, ends[0]);
    struct detachment detachment = {invocation, hooks, .descriptors.loop = session->loop,
                                    .caller = ends[1]};
    int status = holder < 0 && fail_errno(&error, "cannot detach the command")
                     ? report_failure(invocation, STATUS_SETUP_FAILED, error.text)
                     : hold(&detachment, session, &actual);
    release_caller(&detachment, status);
    descriptors_close(&detachment.descriptors);
    strlist_free(&actual.set_env);
    return status;
}
