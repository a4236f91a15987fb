/* Without --tty the command has only pipes. A shell then waits without a prompt, an editor
 * complains, and a password is echoed. None of that is a denial, so it is known by two signs: the
 * command waits for the keyboard, or it prints one of the usual complaints.
 *
 * Tests: tests/terminal.bats */
#include "cli/tty_hint.h"

#include "cli/diagnostics.h"
#include "util/memory.h"
#include "util/number.h"

#include <string.h>
#include <unistd.h>

#define FIRST_INTERVAL_MS 300
#define LAST_INTERVAL_MS 1000
#define TAIL_BYTES 512

static bool complains(const struct buffer *output)
{
    static const char *const phrases[] = {
        "not a terminal",      "not to a terminal",    "not from a terminal",
        "not a tty",           "failed tty get",       "a terminal is required",
        "/dev/tty:",           "'/dev/tty'",           "open /dev/tty",
        "Inappropriate ioctl", "can not control echo", "Error opening terminal",
        "no job control",      "can't access tty"};
    size_t skipped = excess(output->length, TAIL_BYTES);
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strcasestr(buffer_string(output) + skipped, phrases[i]))
            return true;
    return false;
}

static void stop(struct tty_hint *hint)
{
    timer_stop(&hint->timer);
    buffer_free(&hint->tail);
    hint->loop = NULL;
}

static const char *unfinished_line(const struct tty_hint *hint)
{
    const char *text = buffer_string(&hint->tail), *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

static void say(struct tty_hint *hint, const char *text)
{
    if (*unfinished_line(hint))
        diagnostics_end_line();
    diagnostics_print_line("note: ", text);
    stop(hint);
}

static void say_if_waiting(struct tty_hint *hint)
{
    const char *prompt = unfinished_line(hint);
    if (!hint->shows_output)
        say(hint, "the command is waiting for input, and its output is shown only when it ends "
                  "(use --tty to work with it, or press Ctrl-D)");
    else if (strcasestr(prompt, "password") || strcasestr(prompt, "passphrase"))
        say(hint, "what you type will be shown, since the command has no terminal (use --tty)");
    else if (!*prompt && !job_has_had_input(hint->job))
        say(hint, "the command is waiting for input (use --tty if it needs a terminal)");
}

static void check(void *owner)
{
    struct tty_hint *hint = owner;
    if (complains(&hint->tail))
        say(hint, "the command seems to need a terminal (use --tty)");
    else if (job_awaits_keyboard(hint->job))
        say_if_waiting(hint);
    hint->interval_ms = smaller(hint->interval_ms * 2, LAST_INTERVAL_MS);
    if (hint->loop)
        timer_start(&hint->timer, hint->loop, hint->interval_ms, check, hint);
}

void tty_hint_start(struct tty_hint *hint, const struct invocation *invocation, struct loop *loop,
                    const struct job *job)
{
    if (invocation->tty || invocation->quiet || invocation->events || !isatty(STDERR_FILENO))
        return;
    *hint = (struct tty_hint){loop, .interval_ms = FIRST_INTERVAL_MS, job, invocation->stream};
    timer_start(&hint->timer, loop, hint->interval_ms, check, hint);
}

void tty_hint_note_output(struct tty_hint *hint, const char *bytes, size_t length)
{
    if (!hint->loop)
        return;
    size_t skipped = excess(length, TAIL_BYTES);
    buffer_add(&hint->tail, bytes + skipped, length - skipped);
    buffer_consume(&hint->tail, excess(hint->tail.length, TAIL_BYTES));
    /* A prompt for a password must be answered before the person begins to type. */
    if (strcasestr(unfinished_line(hint), "pass")) {
        hint->interval_ms = 20;
        timer_start(&hint->timer, hint->loop, hint->interval_ms, check, hint);
    }
}

void tty_hint_finish(struct tty_hint *hint, const struct result *result)
{
    bool has_failed = !result_succeeded(result);
    if (hint->loop && (complains(&result->output[STREAM_STDERR]) ||
                       (has_failed && complains(&result->output[STREAM_STDOUT]))))
        say(hint, "the command seems to need a terminal (use --tty)");
    stop(hint);
}
