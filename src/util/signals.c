#include "util/signals.h"

#include "util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile enum { NOT_INTERRUPTED, BY_SIGNAL, BY_KEY } interruption;

/* Returns false for a key that is not meant for this process: a script's background commands stay
 * in the terminal's foreground group, and the shell makes them ignore these two. */
static bool note_origin(int number, int code)
{
    struct sigaction inherited;
    if (code != SI_KERNEL || (number != SIGINT && number != SIGQUIT))
        return true;
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler == SIG_IGN)
        return false;
    if (number == SIGINT)
        interruption = BY_SIGNAL;
    return true;
}

void signals_note_interrupt_key(void)
{
    interruption = BY_KEY;
}

/* None of these calls can fail for a signal that may be caught. */
void signals_send_unblocked(pid_t target, int number)
{
    sigset_t one, before;
    sigemptyset(&one);
    sigaddset(&one, number);
    (void)signal(number, SIG_DFL);
    (void)kill(target, number);
    (void)sigprocmask(SIG_UNBLOCK, &one, &before);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
}

void signals_repeat_interrupt(int exit_status)
{
    if (interruption != NOT_INTERRUPTED && exit_status == 128 + SIGINT)
        signals_send_unblocked(interruption == BY_KEY ? 0 : getpid(), SIGINT);
}

static void on_readable(void *owner, short events)
{
    (void)events;
    struct signals *signals = owner;
    struct signalfd_siginfo signal;
    if (read(signals->watch.fd, &signal, sizeof signal) == (ssize_t)sizeof signal &&
        note_origin((int)signal.ssi_signo, signal.ssi_code))
        signals->caught(signals->owner, &signal);
}

bool signal_cancels(int number)
{
    static const int cancelling[] = {CANCELLING_SIGNALS};
    for (size_t i = 0; i < COUNT_OF(cancelling); i++)
        if (cancelling[i] == number)
            return true;
    return false;
}

/* A shell ignores SIGINT and SIGQUIT for `sbxrun ... &`, yet `kill -INT` should still cancel it. */
static bool should_catch(int number)
{
    if (!signal_cancels(number) || number == SIGINT || number == SIGQUIT || number == SIGTERM)
        return true;
    struct sigaction inherited;
    return sigaction(number, NULL, &inherited) < 0 || inherited.sa_handler != SIG_IGN;
}

int signals_start(struct signals *signals, struct loop *loop, const int *numbers,
                  void (*caught)(void *owner, const struct signalfd_siginfo *signal), void *owner)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++)
        if (should_catch(*numbers))
            sigaddset(&set, *numbers);
    if (sigprocmask(SIG_BLOCK, &set, NULL) < 0)
        return -1;
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return -1;
    signals->set = set;
    signals->caught = caught;
    signals->owner = owner;
    watch_start(&signals->watch, loop, fd, POLLIN, on_readable, signals);
    return 0;
}

static void (*before_exit)(void);

/* Has a timer send the signal again, and exits on that one. */
static void exit_soon(int number, siginfo_t *signal, void *context)
{
    (void)context;
    int saved = errno;
    timer_t timer;
    (void)note_origin(number, signal->si_code);
    struct sigevent again = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    if (signal->si_code == SI_TIMER || timer_create(CLOCK_MONOTONIC, &again, &timer) < 0 ||
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 1}, NULL) < 0) {
        before_exit();
        signals_repeat_interrupt(128 + number);
        _exit(128 + number);
    }
    errno = saved;
}

/* None of these calls can fail for a signal that may be caught. */
void signals_exit_soon(int received, const int *numbers, void (*last_step)(void))
{
    const struct sigaction action = {.sa_sigaction = exit_soon, .sa_flags = SA_SIGINFO};
    sigset_t set;
    sigemptyset(&set);
    before_exit = last_step;
    for (; *numbers; numbers++)
        if (should_catch(*numbers) && sigaction(*numbers, &action, NULL) == 0)
            sigaddset(&set, *numbers);
    (void)sigprocmask(SIG_UNBLOCK, &set, NULL);
    if (received && sigismember(&set, received) == 1)
        (void)raise(received);
}

void signals_stop(struct signals *signals)
{
    if (signals->watch.loop)
        (void)sigprocmask(SIG_BLOCK, &signals->set, NULL);
    watch_close(&signals->watch);
}

struct signal_name signal_name(int number)
{
    struct signal_name name;
    const char *abbreviation = sigabbrev_np(number);
    if (abbreviation)
        snprintf(name.text, sizeof name.text, "SIG%s", abbreviation);
    else if (number >= SIGRTMIN)
        snprintf(name.text, sizeof name.text, "SIGRTMIN+%d", number - SIGRTMIN);
    else
        snprintf(name.text, sizeof name.text, "SIG%d", number);
    return name;
}

int signal_number(const char *name)
{
    char *end;
    long number = strtol(name, &end, 10);
    if (end != name)
        return *end == '\0' && number > 0 && number < NSIG ? (int)number : -1;
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    for (int candidate = 1; candidate < NSIG; candidate++)
        if (strcasecmp(signal_name(candidate).text + 3, name) == 0)
            return candidate;
    return -1;
}
