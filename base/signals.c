#include "base/signals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void on_readable(void *owner, short events)
{
    (void)events;
    struct signals *signals = owner;
    struct signalfd_siginfo signal;
    if (read(signals->watch.fd, &signal, sizeof signal) == (ssize_t)sizeof signal)
        signals->caught(signals->owner, &signal);
}

int signals_start(struct signals *signals, struct loop *loop, const int *numbers,
                  void (*caught)(void *owner, const struct signalfd_siginfo *signal), void *owner)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++) {
        /* A shell ignores SIGINT for `sbxrun ... &`, yet `kill -INT` should still cancel it. */
        struct sigaction inherited;
        if (*numbers != SIGHUP || sigaction(SIGHUP, NULL, &inherited) < 0 ||
            inherited.sa_handler != SIG_IGN)
            sigaddset(&set, *numbers);
    }
    if (sigprocmask(SIG_BLOCK, &set, NULL) < 0)
        return -1;
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return -1;
    signals->caught = caught;
    signals->owner = owner;
    watch_start(&signals->watch, loop, fd, POLLIN, on_readable, signals);
    return 0;
}

void signals_stop(struct signals *signals)
{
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
