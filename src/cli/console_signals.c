/* Passes the caller's signals on to the job, and suspends sbxrun and the job together.
 *
 * Tests: tests/terminal.bats, tests/tty.bats */
#include "cli/console_private.h"

#include "job/start_message.h"
#include "pty.h"

#include <termios.h>
#include <unistd.h>

#define STALLED_TERMINAL_MS 1000

static void follow_size(struct console *console)
{
    unsigned short columns = 0, rows = 0;
    terminal_size(&columns, &rows);
    if (console->invocation->tty && !console->invocation->tty_columns && columns)
        job_resize(console->job, columns, rows);
}

/* Stops the whole sandbox, and then `target`, which is this process, or 0 for its group. */
static void suspend(struct console *console, pid_t target, int number)
{
    job_signal(console->job, SIGSTOP, SIGNAL_TREE);
    job_hold_deadline(console->job, true);
    /* The last thing that a full-screen program writes gives the screen back to the shell. */
    if (console->is_interactive) {
        job_drain_output(console->job);
        async_writer_flush(&console->writers[STREAM_STDOUT], STALLED_TERMINAL_MS);
    }
    terminal_restore();
    signals_send_unblocked(target, number);
    if (console->is_interactive && terminal_make_raw() < 0)
        job_cancel(console->job, SIGHUP);
    follow_size(console);
    job_hold_deadline(console->job, false);
    job_signal(console->job, SIGCONT, SIGNAL_TREE);
}

/* The command has stopped. Only a person's Ctrl-Z stops the caller's script along with it. */
static void on_stop_pipe(void *owner, short events)
{
    (void)events;
    struct console *console = owner;
    char bytes[64];
    if (read(console->stop_pipe.fd, bytes, sizeof bytes) <= 0 || !console->job)
        watch_close(&console->stop_pipe);
    else
        suspend(console, job_was_just_sent(console->job, VSUSP) ? 0 : getpid(), SIGTSTP);
}

static void on_signal(void *owner, const struct signalfd_siginfo *signal)
{
    struct console *console = owner;
    int number = (int)signal->ssi_signo;
    if (!console->job)
        return;
    if (signal_cancels(number))
        job_cancel(console->job, number);
    else if (number == SIGWINCH)
        follow_size(console);
    else if (number == SIGTSTP)
        suspend(console, getpid(), signal->ssi_code == SI_KERNEL ? SIGTSTP : SIGSTOP);
    else if (number != SIGTTIN) /* blocked only so that a read in the background fails instead */
        job_signal(console->job, number, SIGNAL_COMMAND);
}

/* Catches every signal that would kill or stop sbxrun, except those that mean a crash. */
int console_watch_signals(struct console *console, struct loop *loop)
{
    int numbers[NSIG] = {CANCELLING_SIGNALS, SIGWINCH, SIGTSTP, SIGTTIN, SIGUSR1, SIGUSR2};
    size_t count = 0;
    while (numbers[count])
        count++;
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        numbers[count++] = number;
    return signals_start(&console->signals, loop, numbers, on_signal, console);
}

int console_watch_stops(struct console *console, struct loop *loop, struct job_spec *spec)
{
    int ours = -1, status = stream_pipe_open(&ours, &console->stop_pipe_theirs, false);
    if (ours >= 0)
        watch_start(&console->stop_pipe, loop, ours, POLLIN, on_stop_pipe, console);
    descriptors_add(&console->descriptors, spec, AS_STOP_PIPE, console->stop_pipe_theirs);
    return status;
}
