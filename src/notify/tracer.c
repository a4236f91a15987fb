/* Gets the command's calls to the keeper through ptrace, where another process holds the one
 * seccomp listener. Without that the landlock backend must refuse every chmod, and no compiler or
 * `git init` works.
 *
 * The filter answers these calls with SECCOMP_RET_TRAP, which skips the call and raises SIGSYS. The
 * keeper takes that signal, asks the usual handlers, and puts their result in the thread's
 * register. SECCOMP_RET_TRACE would be simpler, but an outer listener outranks it, and a command
 * that slipped away from its tracer could trace itself and let the call through. A trapped call is
 * never carried out, so such a command gains only a SIGSYS. Nor does it gain by forging one, since
 * the keeper runs the filter again on what it finds in the registers.
 *
 * References: seccomp(2), on the precedence of actions; ptrace(2), on "Signal-delivery-stop".
 * Tests: tests/nested.bats, and the guard tests under `make test-hosts` */
#include "notify/tracer.h"

#include "notify/call.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/process.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACE_OPTIONS                                                                              \
    (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL)
#define CODE_OF_SECCOMP 1 /* SYS_SECCOMP, which older C libraries lack */

/* Where a call's result and arguments are among the registers: see syscall(2) and <sys/user.h>.
 * The processors are those of FILTER_CAN_TRAP. */
#ifdef __x86_64__
static const size_t result_register = 10, argument_registers[] = {14, 13, 12, 7, 9, 8};
#else
static const size_t result_register = 0, argument_registers[] = {0, 1, 2, 3, 4, 5};
#endif

/* The keeper has no capability, so it can attach only to a child that is dumpable. Landlock keeps
 * other commands from using that moment. */
pid_t tracer_fork(void)
{
    int ends[2], was_dumpable = prctl(PR_GET_DUMPABLE);
    if (was_dumpable < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int reader = ends[0], writer = ends[1];
    pid_t child = prctl(PR_SET_DUMPABLE, 1) < 0 ? -1 : _Fork();
    if (child == 0) {
        close_fd(&writer);
        if (read(reader, &(char){0}, 1) != 1)
            _exit(1);
        return 0;
    }
    if (prctl(PR_SET_DUMPABLE, was_dumpable == 1) < 0 || child < 0 ||
        ptrace(PTRACE_SEIZE, child, 0L, (long)TRACE_OPTIONS) < 0 || write_all(writer, "", 1) < 0)
        return -1;
    return child;
}

static uint64_t status_number(pid_t thread, const char *label)
{
    AUTO_BUFFER struct buffer status = {0};
    return process_read(thread, "status", &status) < 0 ? 0 : labelled_number(status.data, label);
}

/* A trap also outranks the errors of a filter that the thread has added, as a third sbxrun does.
 * The keeper cannot read that filter, so it must not make a call that the filter may have refused.
 */
static bool has_own_filter(pid_t thread)
{
    static uint64_t outer;
    if (!outer)
        outer = status_number(getpid(), "\nSeccomp_filters:");
    return status_number(thread, "\nSeccomp_filters:") != outer + 1;
}

static int64_t decide(const struct call *call, uint32_t action)
{
    if ((action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_TRACE && has_own_filter(call->thread)) {
        call_report(call, DENIAL_SYSCALL, call->name,
                    "stays blocked: the program has a seccomp filter of its own, and another "
                    "process holds the seccomp listener");
        return -EPERM;
    }
    int64_t result = call_decide(call, action);
    return result == CALL_PROCEEDS ? call_make_for_thread(call) : result;
}

/* False if the signal is not the filter's. Here ptrace() fails only if the thread was killed. */
static bool answer_trap(const struct notifier *notifier, pid_t thread, const siginfo_t *signal)
{
    uint64_t registers[64];
    struct iovec set = {registers, sizeof registers};
    if (signal->si_code != CODE_OF_SECCOMP || signal->si_errno != FILTER_TRAP_MARK ||
        ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &set) < 0)
        return false;
    struct seccomp_data data = {.nr = signal->si_syscall, .arch = signal->si_arch};
    struct call call = {
        .notifier = notifier, .thread = thread, .name = filter_syscall_name(data.nr)};
    for (size_t i = 0; i < COUNT_OF(argument_registers); i++)
        data.args[i] = call.arguments[i] = registers[argument_registers[i]];
    uint32_t action = filter_run(&notifier->plan->filter, &data);
    if (!call.name || !filter_traps(action))
        return false;
    registers[result_register] = (uint64_t)decide(&call, action);
    return ptrace(PTRACE_SETREGSET, thread, (long)NT_PRSTATUS, &set) == 0;
}

/* Returns the signal that the thread is to get, or 0. */
static int take_signal(const struct notifier *notifier, pid_t thread, int number)
{
    siginfo_t signal;
    if (ptrace(PTRACE_GETSIGINFO, thread, 0L, &signal) < 0)
        return number;
    if (number == SIGSYS && answer_trap(notifier, thread, &signal))
        return 0;
    /* The keeper sent it for another thread, and pthread_cancel() trusts only its own process. */
    if (signal.si_code == SI_TKILL && signal.si_pid == getpid()) {
        signal.si_pid = (pid_t)status_number(thread, "\nTgid:");
        (void)ptrace(PTRACE_SETSIGINFO, thread, 0L, &signal);
    }
    return number;
}

void tracer_on_stop(const struct notifier *notifier, pid_t thread, int wait_status)
{
    int event = wait_status >> 16, number = WSTOPSIG(wait_status);
    /* A stop by job control has to last until SIGCONT. */
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
        (void)ptrace(PTRACE_LISTEN, thread, 0L, 0L);
    else
        (void)ptrace(PTRACE_CONT, thread, 0L, event ? 0L : take_signal(notifier, thread, number));
}
