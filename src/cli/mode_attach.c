/* --in NAME --attach and --cancel. A follower owns nothing: however it ends, the command goes on.
 */
#include "cli/detach.h"
#include "cli/diagnostics.h"
#include "cli/events.h"
#include "cli/modes.h"
#include "cli/report.h"
#include "pty.h"
#include "session/holder.h"
#include "session/session_remote.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define LEAVE_KEY '\034' /* Ctrl-\, as in dtach */
/* The terminal answers the queries in replayed output, though the command waits for them no more.
 */
#define STALE_REPLIES_MS 300
/* A command that dies of SIGINT this soon after Ctrl-C is taken to have died of the key. */
#define RECENT_KEY_MS 10000
#define ALTERNATE_SCREEN "\033[?1049"
/* Shows the cursor, and ends mouse reports and bracketed paste. */
#define RESET_MODES "\033[m\033[?25h\033[?1000;1002;1003;1004;1006;2004;1l\033>\r\n"

struct attachment {
    const struct invocation *invocation;
    struct watch holder, keys;
    struct signals resizes;
    bool is_raw, shows_output, is_over, has_result;
    uint64_t attached_ms, interrupted_ms;
    int status; /* to exit with, if there is no result */
    struct result result;
};

/* Static, because a signal handler needs them. */
static char leaving_note[256];
static volatile sig_atomic_t is_on_alternate_screen;

/* Leaving that screen also moves the cursor back, so it is right only after entering it. */
static void note_screen(const char *bytes, size_t length)
{
    const char *end = bytes + length;
    const size_t size = strlen(ALTERNATE_SCREEN);
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), ALTERNATE_SCREEN, size));)
        if ((at += size) < end)
            is_on_alternate_screen = *at == 'h';
}

static void leave(void)
{
    terminal_restore();
    if (is_on_alternate_screen)
        (void)write_all(STDOUT_FILENO, ALTERNATE_SCREEN "l", strlen(ALTERNATE_SCREEN "l"));
    (void)write_all(STDERR_FILENO, leaving_note, strlen(leaving_note));
}

static void leave_and_die(int number)
{
    leave();
    (void)raise(number);
}

static int prepare_to_leave(const struct attachment *attachment)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    const struct invocation *invocation = attachment->invocation;
    if (isatty(STDERR_FILENO))
        snprintf(leaving_note, sizeof leaving_note,
                 "%ssbxrun: command %.20s goes on (end it with --in %s --cancel %.20s)\n",
                 attachment->is_raw ? RESET_MODES : "\n", invocation->operand, invocation->in,
                 invocation->operand);
    struct sigaction action = {.sa_handler = leave_and_die, .sa_flags = SA_RESETHAND}, old;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &old) < 0 ||
            ((numbers[i] != SIGHUP || old.sa_handler != SIG_IGN) &&
             sigaction(numbers[i], &action, NULL) < 0))
            return -1;
    return 0;
}

static void fail_to_follow(struct attachment *attachment, const char *what)
{
    result_fail(&attachment->result, STATUS_SETUP_FAILED, "%s: %s", what, strerror(errno));
    attachment->is_over = attachment->has_result = true;
}

static void print(struct attachment *attachment, int fd, const char *bytes, size_t length)
{
    if (attachment->is_over || write_all(fd, bytes, length) == 0)
        return;
    if (errno != EPIPE)
        fail_to_follow(attachment, "cannot pass the output on");
    attachment->status = 128 + SIGPIPE;
    attachment->is_over = true;
}

static uint64_t omitted_by(const struct entry *gap)
{
    uint64_t bytes;
    memcpy(&bytes, gap->bytes, sizeof bytes);
    return bytes;
}

static void show_event(struct attachment *attachment, const struct entry *entry)
{
    AUTO_BUFFER struct buffer line = {0};
    if (entry->kind == ENTRY_GAP) {
        event_add_omitted(&line, omitted_by(entry));
    } else if (entry->kind == ENTRY_DENIAL) {
        char *what = (char *)entry->bytes + 1, *hint = what + strlen(what) + 1;
        event_add_denial(&line, &(struct denial){(enum denial_kind)entry->bytes[0], what,
                                                 *hint ? hint : NULL, 1});
    } else {
        event_add_output(&line, (enum stream)entry->kind, entry->bytes, entry->length,
                         attachment->invocation->base64);
    }
    print(attachment, STDOUT_FILENO, line.data, line.length);
}

static void show(struct attachment *attachment, const struct entry *entry)
{
    if (!attachment->shows_output) {
        if (attachment->invocation->events)
            show_event(attachment, entry);
    } else if (entry->kind == ENTRY_STDOUT || entry->kind == ENTRY_STDERR) {
        if (attachment->is_raw)
            note_screen(entry->bytes, entry->length);
        print(attachment, entry->kind == ENTRY_STDOUT ? STDOUT_FILENO : STDERR_FILENO, entry->bytes,
              entry->length);
    } else if (entry->kind == ENTRY_GAP && !attachment->is_raw && !attachment->invocation->quiet) {
        AUTO_FREE char *text =
            format_string("%" PRIu64 " bytes of output are no longer kept", omitted_by(entry));
        diagnostics_print_line("warning: ", text);
    }
}

static void take_ending(struct attachment *attachment, const struct message *message)
{
    struct transcript transcript = {0};
    struct transcript_cursor cursor = {0};
    struct result result = {0};
    struct entry entry;
    (void)message_body(message, &cursor, sizeof cursor);
    if (transcript_unpack(message->fds[0], &transcript, &result) < 0)
        fail_to_follow(attachment, "cannot read the command's result");
    while (!attachment->is_over && transcript_next(&transcript, &cursor, &entry))
        show(attachment, &entry);
    buffer_free(&transcript.entries);
    if (attachment->is_over)
        result_free(&result);
    else
        attachment->result = result;
    attachment->has_result |= !attachment->is_over;
    attachment->is_over = true;
}

static void on_holder(void *owner, short events)
{
    (void)events;
    struct attachment *attachment = owner;
    AUTO_MESSAGE struct message message;
    int got = message_receive(attachment->holder.fd, &message, 0);
    if (got < 0) {
        fail_to_follow(attachment, "cannot follow the command");
    } else if (got == 0) {
        attachment->result.signal = SIGKILL;
        result_fail(&attachment->result, STATUS_CANCELLED,
                    "cancelled, because the process that held the command was killed, and its "
                    "output is lost");
        attachment->is_over = attachment->has_result = true;
    } else if (message.type == FOLLOWER_ENDED) {
        take_ending(attachment, &message);
    } else {
        show(attachment, &(struct entry){message.type, message.body, message.length, 0});
    }
}

/* A holder that cannot be reached has ended, and its socket is about to report that. */
static void tell(const struct attachment *attachment, uint32_t type, const void *body,
                 size_t length)
{
    (void)message_send(attachment->holder.fd, type, body, length, NULL, 0);
}

static void on_keys(void *owner, short events)
{
    (void)events;
    struct attachment *attachment = owner;
    char keys[MESSAGE_MAX_BODY];
    ssize_t got = read(attachment->keys.fd, keys, sizeof keys);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            watch_stop(&attachment->keys);
        return;
    }
    const char *end = attachment->is_raw ? memchr(keys, LEAVE_KEY, (size_t)got) : NULL;
    bool is_stale_reply = attachment->is_raw && keys[0] == '\033' &&
                          now_ms() < attachment->attached_ms + STALE_REPLIES_MS;
    if (attachment->is_raw && memchr(keys, CINTR, (size_t)got))
        attachment->interrupted_ms = now_ms();
    if (!is_stale_reply)
        tell(attachment, FOLLOWER_INPUT, keys, (size_t)(end ? end - keys : got));
    if (end) {
        leave();
        attachment->is_over = true;
    }
}

static void send_size(void *owner, const struct signalfd_siginfo *signal)
{
    (void)signal;
    struct winsize size = {0};
    terminal_size(&size.ws_col, &size.ws_row);
    if (size.ws_col)
        tell(owner, FOLLOWER_SIZE, &size, sizeof size);
}

static int take_terminal(struct attachment *attachment, struct loop *loop)
{
    static const int resizing[] = {SIGWINCH, 0};
    watch_start(&attachment->keys, loop, attachment->is_raw ? terminal_keyboard() : STDIN_FILENO,
                POLLIN, on_keys, attachment);
    if (!attachment->is_raw)
        return 0;
    if (!attachment->invocation->quiet)
        diagnostics_print_line("", "Ctrl-\\ leaves, and the command goes on");
    if (signals_start(&attachment->resizes, loop, resizing, send_size, attachment) < 0)
        return -1;
    send_size(attachment, NULL);
    attachment->attached_ms = now_ms();
    return terminal_make_raw();
}

static int parse_id(const char *text, uint64_t *id, struct error *error)
{
    size_t digits = strspn(text, "0123456789");
    *id = digits && digits < 19 && !text[digits] ? strtoull(text, NULL, 10) : 0;
    return *id ? 0
               : fail(error,
                      "\"%.60s\" is not a command's ID (give the number that --detach printed)",
                      text);
}

/* Returns the exit status of a failure that it has reported, or 0. */
static int connect_to_holder(struct attachment *attachment, struct session *session, uint64_t *id)
{
    const struct invocation *invocation = attachment->invocation;
    struct error error;
    if (parse_id(invocation->operand, id, &error) < 0)
        return report_failure(invocation, STATUS_INVALID_POLICY, error.text);
    struct detached_request request = detach_request(session, *id);
    request.purpose = invocation->mode == MODE_CANCEL ? PURPOSE_CANCEL
                      : invocation->tty               ? PURPOSE_TYPE
                                                      : PURPOSE_FOLLOW;
    session_send(session, CONTROL_ATTACH, &request, sizeof request, -1);
    AUTO_MESSAGE struct message answer;
    if (session_await(session, &answer, &error) < 0)
        return report_failure(invocation, STATUS_SETUP_FAILED, error.text);
    watch_start(&attachment->holder, session->loop, take_fd(&answer.fds[0]), POLLIN, on_holder,
                attachment);
    return 0;
}

/* If the command has ended already, the replies to its queries would be typed into the shell. */
static void drop_stale_replies(const struct attachment *attachment)
{
    uint64_t left_ms = excess(attachment->attached_ms + STALE_REPLIES_MS, now_ms());
    if (left_ms && poll(NULL, 0, (int)left_ms) == 0)
        (void)tcflush(terminal_keyboard(), TCIFLUSH);
}

static void follow(struct attachment *attachment, struct loop *loop)
{
    while (!attachment->is_over)
        if (loop_step(loop) < 0)
            fail_to_follow(attachment, "cannot follow the command");
    leaving_note[0] = '\0';
    if (attachment->is_raw)
        drop_stale_replies(attachment);
    terminal_restore();
    watch_close(&attachment->holder);
    watch_stop(&attachment->keys);
    signals_stop(&attachment->resizes);
}

static int attach(const struct invocation *invocation, struct session *session)
{
    bool is_interactive = console_is_interactive(invocation);
    struct attachment attachment = {invocation, .is_raw = is_interactive,
                                    .shows_output = is_interactive || invocation->stream};
    uint64_t id;
    int status = connect_to_holder(&attachment, session, &id);
    if (status != 0)
        return status;
    if (prepare_to_leave(&attachment) < 0 ||
        (invocation->tty && take_terminal(&attachment, session->loop) < 0))
        fail_to_follow(&attachment, "cannot attach");
    if (invocation->events && !attachment.shows_output) {
        AUTO_BUFFER struct buffer line = {0};
        event_add_start(&line);
        print(&attachment, STDOUT_FILENO, line.data, line.length);
    }
    follow(&attachment, session->loop);
    if (!attachment.has_result)
        return attachment.status;
    if (attachment.result.status == STATUS_SIGNALED && attachment.result.signal == SIGINT &&
        attachment.interrupted_ms && now_ms() - attachment.interrupted_ms < RECENT_KEY_MS)
        signals_note_interrupt_key();
    report_to_files(invocation, &attachment.result);
    status = report_to_console(invocation, &attachment.result);
    result_free(&attachment.result);
    return status;
}

static int cancel(const struct invocation *invocation, struct session *session)
{
    struct attachment attachment = {.invocation = invocation};
    uint64_t id;
    int status = connect_to_holder(&attachment, session, &id);
    if (status != 0)
        return status;
    tell(&attachment, FOLLOWER_CANCEL, NULL, 0);
    follow(&attachment, session->loop);
    result_free(&attachment.result);
    return detach_print(invocation, session, id);
}

int mode_attach(const struct invocation *invocation)
{
    return detach_with_session(invocation, invocation->mode == MODE_CANCEL ? cancel : attach);
}
