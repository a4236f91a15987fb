/* A blocking connect(), made by a child of the keeper.
 *
 * The kernel does not say when the thread that waits for an answer is gone, and since Linux 5.19 it
 * holds back that thread's signals until then. So the child looks up now and again. */
#include "mediate/call.h"

#include "base/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#define LOOK_INTERVAL_US 50000
/* The kernel's own code for an interrupted call. On the way to the handler it becomes a restart or
 * EINTR, as SA_RESTART says; in a thread with no signal to take, it would reach the program. */
#define ERESTARTSYS 512

static uint64_t signal_set(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

/* The error with which a signal should end the call, or 0. One sent to a process of many threads
 * may be for another of them, unless it is still there from the last look. */
static int interruption(pid_t thread, uint64_t *shared_before)
{
    AUTO_BUFFER struct buffer status = {0};
    if (process_read(thread, "status", &status) < 0)
        return 0;
    uint64_t unblocked = ~signal_set(status.data, "\nSigBlk:");
    uint64_t own = signal_set(status.data, "\nSigPnd:") & unblocked;
    uint64_t shared = signal_set(status.data, "\nShdPnd:") & unblocked;
    if (own || (shared && labelled_number(status.data, "\nThreads:") == 1))
        return ERESTARTSYS;
    bool is_untaken = shared & *shared_before;
    *shared_before = shared;
    return is_untaken ? EINTR : 0;
}

static void wake(int number)
{
    (void)number;
}

static int start_waking(void)
{
    const struct itimerval often = {{0, LOOK_INTERVAL_US}, {0, LOOK_INTERVAL_US}};
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake}, NULL) < 0 ||
        sigprocmask(SIG_UNBLOCK, &alarm, NULL) < 0)
        return -1;
    return setitimer(ITIMER_REAL, &often, NULL);
}

/* A send timeout bounds the wait as it is, and would start anew with each try. */
static bool has_timeout(int fd)
{
    struct timeval timeout;
    return getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){sizeof timeout}) == 0 &&
           timerisset(&timeout);
}

static int64_t connect_while_wanted(const struct call *call, int fd, const struct sockaddr *address,
                                    socklen_t length)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || (!has_timeout(fd) && start_waking() < 0))
        return -errno;
    for (uint64_t shared = 0; connect(fd, address, length) < 0;) {
        int code = errno != EINTR           ? errno
                   : !call_is_pending(call) ? ESRCH
                                            : interruption(call->thread, &shared);
        if (code)
            return -code;
    }
    return 0;
}

int64_t call_connect_in_child(const struct call *call, int fd, const struct sockaddr *address,
                              socklen_t length)
{
    pid_t child = fork();
    if (child != 0)
        return child < 0 ? -errno : CALL_DEFERRED;
    int64_t result = connect_while_wanted(call, fd, address, length);
    /* Or the timer could break off the answer. */
    sigset_t all;
    sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, NULL);
    call_answer(call, result);
    _exit(0);
}
