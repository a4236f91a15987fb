/* How a command ended, as a status and in words. */
#include "job/job_private.h"

#include "confine/programs.h"
#include "plan/other_program.h"
#include "policy/variables.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/path.h"
#include "util/signals.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#define MIB ((uint64_t)1 << 20)

void verdict_out_of_memory(struct result *result, const struct policy *policy, uint64_t file_bytes)
{
    if (file_bytes >= larger(policy->memory / 4, MIB))
        result_fail(result, STATUS_MEMORY_LIMIT,
                    "used more than %s of memory, of which files in the sandbox's /tmp and other "
                    "temporary directories hold %s (remove them, or raise --memory)",
                    format_size(policy->memory).text, format_size(file_bytes / MIB * MIB).text);
    else
        result_fail(result, STATUS_MEMORY_LIMIT,
                    "used more than %s of memory (raise it with --memory)",
                    format_size(policy->memory).text);
}

static void out_of_cpu_time(struct result *result, const struct policy *policy)
{
    result_fail(result, STATUS_CPU_LIMIT,
                "used more than %s of CPU time (raise it with --cpu-time)",
                format_time_ms(policy->cpu_time_ms).text);
}

void verdict_timed_out(struct result *result, const struct policy *policy)
{
    result_fail(result, STATUS_TIMEOUT, "timed out after %s (raise it with --timeout)",
                format_time_ms(policy->timeout_ms).text);
}

/* A command can pass a limit and end before anything stops it. */
static void set_status_by_usage(struct result *result, const struct policy *policy, bool was_paused)
{
    if (result->peak_memory_bytes > policy->memory)
        verdict_out_of_memory(result, policy, 0);
    else if (result->cpu_ms > policy->cpu_time_ms)
        out_of_cpu_time(result, policy);
    else if (result->duration_ms > policy->timeout_ms && !was_paused)
        verdict_timed_out(result, policy);
}

void verdict_reconcile(struct result *result, const struct policy *policy, bool was_paused)
{
    /* A cgroup has held the command to the limit. Anything above it is cached files. */
    const char *mechanism = strlist_get(&result->limits, "memory");
    if (mechanism && starts_with(mechanism, "cgroup"))
        result->peak_memory_bytes = smaller(result->peak_memory_bytes, policy->memory);
    if (result->status == STATUS_EXITED || result->status == STATUS_SIGNALED)
        set_status_by_usage(result, policy, was_paused);
    /* Whatever ended the command saw it reach the limit, and the final count can miss some of that:
     * the processes that a live cgroup held together, or the time of one that nobody waited for. */
    if (result->status == STATUS_MEMORY_LIMIT && policy->memory != UNLIMITED)
        result->peak_memory_bytes = larger(result->peak_memory_bytes, policy->memory);
    if (result->status == STATUS_CPU_LIMIT && policy->cpu_time_ms != UNLIMITED)
        result->cpu_ms = larger(result->cpu_ms, policy->cpu_time_ms);
}

static void describe_signal(struct result *result, int number)
{
    const char *cause = number == SIGXFSZ ? " (raise --file-size)" : "";
    result->signal = number;
    result_fail(result, STATUS_SIGNALED, "killed by %s%s", signal_name(number).text, cause);
}

void verdict_describe(struct result *result, const struct ending *ending,
                      const struct policy *policy)
{
    if (ending->verdict == VERDICT_MEMORY) {
        verdict_out_of_memory(result, policy, ending->file_bytes);
    } else if (ending->verdict == VERDICT_CPU_TIME) {
        out_of_cpu_time(result, policy);
    } else if (ending->verdict != VERDICT_NONE) {
        result->signal = SIGKILL;
        result_fail(result, STATUS_SIGNALED, "killed for %s",
                    ending->verdict == VERDICT_TEMP
                        ? "filling its temporary directory (raise --tmp-size)"
                        : "starting too many processes (raise --pids)");
    } else if (WIFSIGNALED(ending->wait_status)) {
        describe_signal(result, WTERMSIG(ending->wait_status));
    } else {
        result->status = STATUS_EXITED;
        result->exit_code = WEXITSTATUS(ending->wait_status);
    }
}

void verdict_describe_failure(struct result *result, const struct failure *failure,
                              const char *program, bool has_unexpanded_path)
{
    if (failure->status != STATUS_NOT_FOUND) {
        result_fail(result, failure->status, "%s", failure->error.text);
        return;
    }
    if (has_unexpanded_path && !strchr(program, '/')) {
        result_fail(result, STATUS_NOT_FOUND, "%s: " UNEXPANDED_FORMAT, failure->error.text,
                    "PATH");
        return;
    }
    AUTO_FREE char *outside = program_find(program, getenv("PATH"));
    AUTO_BUFFER struct buffer fix = {0};
    if (outside) {
        AUTO_FREE char *directory = installation_of(outside) ?: path_parent(outside);
        buffer_add_string(&fix, "it exists outside the sandbox: give its full path, with --ro ");
        text_add_shell_word(&fix, directory);
    } else {
        buffer_add_string(&fix, strchr(program, ' ')
                                    ? "no shell splits it: use sh -c for a command line"
                                    : "check its name, and PATH");
    }
    result_fail(result, STATUS_NOT_FOUND, "%s (%s)", failure->error.text, fix.data);
}

static bool output_mentions(const struct result *result, const char *const *phrases)
{
    for (; *phrases; phrases++)
        for (int stream = STREAM_STDOUT; stream <= STREAM_STDERR; stream++)
            if (memmem(buffer_string(&result->output[stream]), result->output[stream].length,
                       *phrases, strlen(*phrases)))
                return true;
    return false;
}

/* An rlimit only fails a system call, so the command's error messages are the only evidence. */
static void warn_of_limit(struct result *result, const char *flag, const char *value,
                          bool is_certain, const char *const *phrases)
{
    if (is_certain || output_mentions(result, phrases))
        strlist_printf(&result->warnings, "the command %s the %s limit of %s",
                       is_certain ? "reached" : "seems to have reached", flag, value);
}

void verdict_add_warnings(struct result *result, const struct ending *ending,
                          const struct policy *policy)
{
    static const char *const no_process[] = {"Resource temporarily unavailable", "annot fork",
                                             "start new thread", "EAGAIN", NULL};
    static const char *const no_space[] = {"No space left on device", "ENOSPC", NULL};
    static const char *const too_large[] = {"File too large", "File size limit", "EFBIG", NULL};
    static const char *const no_descriptor[] = {"Too many open files", "EMFILE", NULL};

    bool hit_pids = ending->hit_process_limit || ending->verdict == VERDICT_PROCESSES;
    if (hit_pids || (policy->pids != UNLIMITED && policy->pids != POLICY_DEFAULT_PIDS)) {
        AUTO_FREE char *count = format_string("%" PRIu64, policy->pids);
        warn_of_limit(result, "--pids", count, hit_pids, no_process);
    }
    bool is_own_limit = policy->tmp_size != UNLIMITED;
    uint64_t temp = is_own_limit ? policy->tmp_size : policy->memory;
    if (temp != UNLIMITED)
        warn_of_limit(result, is_own_limit ? "--tmp-size" : "--tmp-size (by default, --memory)",
                      format_size(temp).text,
                      ending->filled_temp || ending->verdict == VERDICT_TEMP, no_space);
    if (policy->file_size != UNLIMITED)
        warn_of_limit(result, "--file-size", format_size(policy->file_size).text,
                      result->exit_code == 128 + SIGXFSZ, too_large);
    if (policy->open_files != UNLIMITED) {
        AUTO_FREE char *count = format_string("%" PRIu64, policy->open_files);
        warn_of_limit(result, "--open-files", count, false, no_descriptor);
    }
    if (ending->lost_process_to_oom && result->status != STATUS_MEMORY_LIMIT)
        strlist_add(&result->warnings, "a process in the sandbox was killed at the --memory limit");
}

/* The kernel kills without asking the keeper, so of a child only its parent's report is known. */
static bool reports_sigsys(const struct result *result)
{
    static const char *const phrases[] = {"Bad system call", "bad system call", "SIGSYS", NULL};
    const struct buffer *errors = result_errors(result);
    if (!result_succeeded(result))
        return result->exit_code == 128 + SIGSYS || output_mentions(result, phrases);
    return memmem(buffer_string(errors), errors->length, phrases[0], strlen(phrases[0]));
}

void verdict_explain_sigsys(struct result *result, bool has_profile)
{
    if (!result->backend || strcmp(result->backend, "none") == 0)
        return;
    const char *cause =
        has_profile ? "the --seccomp profile forbids one of its system calls, or it is a 32-bit "
                      "program, and those do not run in the sandbox"
                    : "32-bit programs do not run in the sandbox: use a 64-bit build";
    if (result->status == STATUS_SIGNALED && result->signal == SIGSYS)
        result_fail(result, STATUS_SIGNALED, "killed by SIGSYS (%s)", cause);
    else if (result->status == STATUS_EXITED && reports_sigsys(result))
        strlist_printf(&result->warnings, "a program seems to have been killed by SIGSYS (%s)",
                       cause);
}
