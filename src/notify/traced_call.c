/* Makes a call on another process for a traced thread. A trapped call cannot go on, so where
 * notify/process_id.c would let it, the keeper makes it with the same registers and a copy of the
 * memory that it reads. The keeper has no right over that process that the thread lacks.
 *
 * Tests: tests/nested.bats, and tests/guard-processes.bats under `make test-hosts` */
#include "notify/call.h"

#include "util/memory.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* `input` and `output` are the arguments that point at `size` bytes, or 0. */
static const struct shape {
    const char *name;
    long number;
    int input, output;
    size_t size;
} shapes[] = {
    {"kill", SYS_kill, 0, 0, 0},
    {"tkill", SYS_tkill, 0, 0, 0},
    {"tgkill", SYS_tgkill, 0, 0, 0},
    {"rt_sigqueueinfo", SYS_rt_sigqueueinfo, 2, 0, sizeof(siginfo_t)},
    {"rt_tgsigqueueinfo", SYS_rt_tgsigqueueinfo, 3, 0, sizeof(siginfo_t)},
    {"setpriority", SYS_setpriority, 0, 0, 0},
    {"ioprio_set", SYS_ioprio_set, 0, 0, 0},
    {"prlimit64", SYS_prlimit64, 2, 3, sizeof(struct rlimit)},
    {"sched_setparam", SYS_sched_setparam, 1, 0, sizeof(struct sched_param)},
    {"sched_setscheduler", SYS_sched_setscheduler, 2, 0, sizeof(struct sched_param)},
    {"sched_setaffinity", SYS_sched_setaffinity, 2, 0, sizeof(cpu_set_t)},
};

static int64_t make(const struct call *call, const struct shape *shape)
{
    uint64_t arguments[4], input[sizeof(siginfo_t) / 8] = {0}, output[COUNT_OF(input)];
    size_t size = shape->size;
    memcpy(arguments, call->arguments, sizeof arguments);
    if (shape->number == SYS_sched_setaffinity) {
        size = arguments[1] = arguments[1] < size ? arguments[1] : size;
        /* To the kernel, 0 would be the keeper. */
        arguments[0] = (uint64_t)((pid_t)arguments[0] ?: call->thread);
    }
    int status = shape->input ? call_read(call, arguments[shape->input], input, size) : 0;
    if (status < 0)
        return status;
    bool has_output = shape->output && arguments[shape->output];
    if (shape->input)
        arguments[shape->input] = (uintptr_t)input;
    if (has_output)
        arguments[shape->output] = (uintptr_t)output;
    if (syscall(shape->number, arguments[0], arguments[1], arguments[2], arguments[3]) < 0)
        return -errno;
    return has_output ? call_write(call, call->arguments[shape->output], output, size) : 0;
}

/* The filter lets a call on the caller itself go on, unless its ID has stray upper bits. */
static bool names_caller(const struct call *call, const struct shape *shape)
{
    bool has_kind = shape->number == SYS_setpriority || shape->number == SYS_ioprio_set;
    return (pid_t)call->arguments[has_kind] == 0 && shape->number != SYS_sched_setaffinity;
}

int64_t call_make_for_thread(const struct call *call)
{
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++)
        if (strcmp(shape->name, call->name) == 0)
            return names_caller(call, shape) ? -EPERM : make(call, shape);
    return -EPERM;
}
