/* Signals as events of the loop. */
#pragma once

#include "util/loop.h"

#include <signal.h>
#include <sys/signalfd.h>

/* The signals that tell a process to end: from a person, a supervisor, a timer or a resource limit.
 */
#define CANCELLING_SIGNALS                                                                         \
    SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGPWR, SIGIO, SIGSTKFLT

struct signals {
    struct watch watch;
    sigset_t set;
    void (*caught)(void *owner, const struct signalfd_siginfo *signal);
    void *owner;
};

/* Blocks the signals in the 0-terminated `numbers` and delivers them to `caught`; but not a
 * cancelling one that was ignored from the start, as under nohup. Returns -1 with errno. */
int signals_start(struct signals *signals, struct loop *loop, const int *numbers,
                  void (*caught)(void *owner, const struct signalfd_siginfo *signal), void *owner);
/* For a process that has only output left to write, which a stalled reader could drag out for ever:
 * from now on each of these signals makes it call `last_step` and exit, a second later. `received`
 * is one that has come already, or 0. */
void signals_exit_soon(int received, const int *numbers, void (*last_step)(void));
/* Leaves them blocked, and so undoes signals_exit_soon(). */
void signals_stop(struct signals *signals);

/* A shell stops its script only if a command dies of the Ctrl-C that both were sent. So if one has
 * come from the terminal and `exit_status` reports it, this kills the process with SIGINT. */
void signals_repeat_interrupt(int exit_status);
/* For a Ctrl-C that a raw terminal passed on as a key: the whole process group will then get it. */
void signals_note_interrupt_key(void);
/* Sends a signal that may be blocked, and lets it have its default effect on this process too. */
void signals_send_unblocked(pid_t target, int number);

bool signal_cancels(int number);

/* "SIGSEGV", "SIGRTMIN+2": signal_name(number).text */
struct signal_name {
    char text[24];
};
struct signal_name signal_name(int number);
/* Reads "INT", "SIGINT" or "2", in any case. Returns -1 for anything else. */
int signal_number(const char *name);
