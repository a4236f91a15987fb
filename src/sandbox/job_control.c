/* The kernel does not let SIGTSTP stop an orphaned process group, which is one whose members have
 * no parent elsewhere in their session. The group of a session's leader is such a group, so a
 * command that led its own session could not be suspended. At a person's terminal the target
 * therefore stays behind as the leader, as a shell would, and the command is its child.
 *
 * The leader is inside the sandbox, has no capabilities and is not dumpable. It holds only the
 * pipe, so the most that a command can do through it is to seem stopped, or to have ended.
 *
 * References: credentials(7), and "orphaned process group" in setpgid(2).
 * Tests: tests/terminal.bats */
#include "sandbox/job_control.h"

#include "sandbox/status.h"
#include "util/io.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void end_like(int wait_status)
{
    if (WIFEXITED(wait_status))
        _exit(WEXITSTATUS(wait_status));
    sigset_t none;
    sigemptyset(&none);
    /* Signals that were sent to the whole tree are pending, and ignoring one discards it. */
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, number == WTERMSIG(wait_status) ? SIG_DFL : SIG_IGN);
    if (sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        (void)kill(getpid(), WTERMSIG(wait_status));
    _exit(128 + WTERMSIG(wait_status));
}

/* These are sent to the target alone: by the keeper, or for a hang-up by the kernel. */
static bool is_for_command(int number)
{
    return number == SIGHUP || number == SIGUSR1 || number == SIGUSR2 || number >= SIGRTMIN;
}

static _Noreturn void lead_session(pid_t command, int stop_pipe, const sigset_t *blocked)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        (void)close(fd);
    if (close_other_fds(&stop_pipe, 1) < 0)
        _exit(EXIT_OWN_FAILURE);
    for (;;) {
        int number = sigwaitinfo(blocked, NULL), wait_status;
        if (is_for_command(number))
            (void)kill(command, number); /* it is not reaped yet, so the ID is still its own */
        if (waitpid(command, &wait_status, WNOHANG | WUNTRACED) != command)
            continue;
        if (!WIFSTOPPED(wait_status))
            end_like(wait_status);
        /* SIGSTOP is how sbxrun itself pauses and throttles a command. */
        if (WSTOPSIG(wait_status) != SIGSTOP && write_all(stop_pipe, "", 1) < 0)
            (void)kill(-command, SIGCONT);
    }
}

int job_control_start(int terminal, int stop_pipe)
{
    sigset_t all;
    sigfillset(&all);
    /* With SIGTTOU blocked, the child may take the foreground. The target unblocks it later. */
    pid_t command = sigprocmask(SIG_SETMASK, &all, NULL) < 0 ? -1 : fork();
    if (command > 0)
        lead_session(command, stop_pipe, &all);
    if (command < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setpgid(0, 0) < 0)
        return -1;
    return tcsetpgrp(terminal, getpid());
}
