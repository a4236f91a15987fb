/* Chooses which of the caller's descriptors reach the command, and in what form.
 *
 * A descriptor that the caller merely left open must stay out, since it may lead to a secret. So
 * one is passed on only if --fd or a word of the command names it. A program that builds its
 * command from untrusted text might not expect the second, so where the result is JSON that holds
 * only for pipes. Most go through cli/relay.c. One is passed on as it is only if the command could
 * gain no right to read or write by opening it again.
 *
 * References: proc(5) on /proc/PID/fd.
 * Tests: tests/descriptors.bats, tests/guard-files.bats */
#include "cli/descriptors.h"

#include "cli/caller_output.h"
#include "cli/console.h"
#include "cli/jobserver.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/text.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_COPY ((uint64_t)256 << 20)
/* The copy counts against --memory, and must leave nearly all of that to the command. */
#define MEMORY_PER_COPY 16

struct descriptor {
    int number, access;
    struct stat status;
};

struct choice {
    struct descriptor items[MAX_PASSED_DESCRIPTORS];
    size_t count;
};

static int describe(int number, struct descriptor *descriptor)
{
    int flags = fcntl(number, F_GETFL);
    *descriptor = (struct descriptor){number, flags & O_PATH ? -1 : flags & O_ACCMODE, {0}};
    return flags < 0 ? -1 : fstat(number, &descriptor->status);
}

/* sbxrun opens its own with close-on-exec, which no inherited descriptor can have. */
static bool is_inherited(int number)
{
    return number > STDERR_FILENO && fcntl(number, F_GETFD) == 0;
}

static int choose(struct choice *choice, int number, struct error *error)
{
    for (size_t i = 0; i < choice->count; i++)
        if (choice->items[i].number == number)
            return 0;
    if (choice->count == MAX_PASSED_DESCRIPTORS)
        return fail(error, "at most %d descriptors can be passed on (use files for the rest)",
                    MAX_PASSED_DESCRIPTORS);
    if (describe(number, &choice->items[choice->count++]) < 0)
        return fail_errno(error, "cannot examine descriptor %d", number);
    return 0;
}

/* The N of a word such as /dev/fd/N, --file=/dev/fd/N or @/proc/self/fd/N; else -1. */
static int named_number(const char *word)
{
    const char *path = strchr(word, '/'), *digits = strrchr(word, '/');
    if (!path || memchr(word, ' ', (size_t)(path - word)) ||
        (path > word && word[0] != '-' && !strchr("=@:", path[-1])))
        return -1;
    AUTO_FREE char *directory = copy_bytes(path, (size_t)(digits++ - path));
    char *end;
    long number = strtol(digits, &end, 10);
    bool is_number = end > digits && !*end && number <= INT_MAX;
    return is_number && is_among(directory, "/dev/fd /proc/self/fd") ? (int)number : -1;
}

static bool is_open_at(const struct stat *file, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && same_file(&status, file);
}

/* After 3>&1, a command that got descriptor 3 could write a result of its own. */
static bool carries_result(const struct stat *file, const struct invocation *invocation,
                           bool is_plain)
{
    return is_open_at(file, invocation->result_fd) ||
           (!is_plain && is_open_at(file, STDOUT_FILENO));
}

static int choose_named(struct choice *choice, const struct invocation *invocation, bool is_plain,
                        struct error *error)
{
    for (size_t i = 0; i < invocation->descriptor_count; i++) {
        int number = invocation->descriptors[i];
        if (number == invocation->result_fd)
            return fail(error,
                        "--fd %d: the command could forge the result there (give "
                        "--result-fd another descriptor)",
                        number);
        if (!is_inherited(number))
            return fail(error, "--fd %d: it is not open (add %d<FILE or %d>FILE)", number, number,
                        number);
        if (choose(choice, number, error) < 0)
            return -1;
    }
    for (char **word = invocation->command; *word; word++) {
        struct stat status;
        int number = named_number(*word);
        if (!is_inherited(number) || fstat(number, &status) < 0 ||
            carries_result(&status, invocation, is_plain))
            continue;
        if ((S_ISFIFO(status.st_mode) || (is_plain && !S_ISDIR(status.st_mode))) &&
            choose(choice, number, error) < 0)
            return -1;
    }
    return 0;
}

static bool has_other_end(const struct choice *choice, const struct descriptor *end)
{
    for (const struct descriptor *other = choice->items; other < choice->items + choice->count;
         other++)
        if (same_file(&other->status, &end->status) && other->access != end->access)
            return true;
    return false;
}

static int socket_option(int fd, int name)
{
    int value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

/* Any other kind could be given an address, which would be one of the host's network. */
static bool is_connection(int fd)
{
    struct sockaddr_storage peer;
    int type = socket_option(fd, SO_TYPE);
    return (type == SOCK_STREAM ||
            (type == SOCK_SEQPACKET && socket_option(fd, SO_DOMAIN) == AF_UNIX)) &&
           getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0;
}

static const char *reason_to_refuse(const struct descriptor *descriptor)
{
    mode_t mode = descriptor->status.st_mode;
    if (S_ISDIR(mode) || descriptor->access < 0)
        return "it is a directory or a path, and would lead to other files (grant it with --ro)";
    if (S_ISSOCK(mode) && !is_connection(descriptor->number))
        return "it is a socket that is no connection (use --publish, --host-port or --allow-host)";
    if (!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode) && !S_ISCHR(mode) && !S_ISBLK(mode))
        return "it is not a file, pipe, socket or device (pass one of those)";
    return NULL;
}

/* A Unix connection can never be given another peer. */
static bool needs_no_relay(const struct choice *choice, const struct descriptor *descriptor)
{
    mode_t mode = descriptor->status.st_mode;
    if (S_ISSOCK(mode))
        return socket_option(descriptor->number, SO_DOMAIN) == AF_UNIX;
    if (S_ISFIFO(mode))
        return descriptor->access == O_RDWR || has_other_end(choice, descriptor);
    return S_ISREG(mode) && descriptor->access == O_RDWR;
}

void descriptors_add(struct descriptors *set, struct job_spec *spec, int number, int fd)
{
    set->passed[set->count++] = (struct passed_fd){number, fd};
    spec->passed = set->passed;
    spec->passed_count = set->count;
}

static void add_relay(struct descriptors *set, struct job_spec *spec, struct relay *relay)
{
    set->relays[set->count] = relay;
    descriptors_add(set, spec, relay->number, relay->theirs);
}

/* Returns whether the file could be copied. One that could not is still read through a pipe. */
static bool add_copy(struct descriptors *set, struct job_spec *spec, const struct descriptor *file)
{
    /* Files in /proc have no size. */
    if (!S_ISREG(file->status.st_mode) || file->access == O_WRONLY || !file->status.st_size)
        return false;
    uint64_t most = smaller(MAX_COPY, spec->policy->memory / MEMORY_PER_COPY);
    AUTO_FREE struct relay *relay = allocate(sizeof *relay);
    if ((uint64_t)file->status.st_size <= most &&
        relay_open_copy(relay, set->loop, file->number, file->status.st_size) == 0) {
        add_relay(set, spec, TAKE(relay));
        return true;
    }
    relay_close(relay);
    strlist_printf(
        &set->warnings,
        "the command could not seek in descriptor %d, since only a plain file of up to %s "
        "is copied for that (name the file, and grant it with --ro)",
        file->number, format_size(most).text);
    return false;
}

static int add_pipe(struct descriptors *set, struct job_spec *spec, int number, int access,
                    struct error *error)
{
    AUTO_FREE struct relay *relay = allocate(sizeof *relay);
    if (relay_open(relay, set->loop, number, access) < 0) {
        fail_errno(error, "cannot pass descriptor %d on", number);
        relay_close(relay);
        return -1;
    }
    caller_output_limit(&relay->writer, spec->policy);
    add_relay(set, spec, TAKE(relay));
    return 0;
}

static int add_chosen(struct descriptors *set, struct job_spec *spec, const struct choice *choice,
                      const struct descriptor *descriptor, struct error *error)
{
    int number = descriptor->number, access = descriptor->access;
    const char *reason = reason_to_refuse(descriptor);
    if (reason)
        return fail(error, "cannot pass descriptor %d on: %s", number, reason);
    if (needs_no_relay(choice, descriptor)) {
        descriptors_add(set, spec, number, number);
        return 0;
    }
    /* After 3>&1 a terminal is open for both, and reading it would take the keys meant for others.
     */
    if (access == O_RDWR && isatty(number))
        access = O_WRONLY;
    return add_copy(set, spec, descriptor) ? 0 : add_pipe(set, spec, number, access, error);
}

/* The job makes its own pipes for the standard streams, unless it has a terminal for them. */
static int add_standard(struct descriptors *set, struct job_spec *spec, bool is_interactive,
                        struct error *error)
{
    struct descriptor input;
    if (spec->input_kind == INPUT_FD && (is_interactive || !spec->tty)) {
        if (describe(STDIN_FILENO, &input) < 0)
            return fail_errno(error, "cannot examine standard input");
        if (add_copy(set, spec, &input))
            spec->input_kind = INPUT_BYTES;
        else if (is_interactive && !isatty(STDIN_FILENO) &&
                 add_pipe(set, spec, STDIN_FILENO, O_RDONLY, error) < 0)
            return -1;
    }
    if (is_interactive && !spec->merge_stderr && !isatty(STDERR_FILENO))
        return add_pipe(set, spec, STDERR_FILENO, O_WRONLY, error);
    return 0;
}

int descriptors_open(struct descriptors *set, const struct invocation *invocation,
                     struct job_spec *spec, bool is_plain, struct error *error)
{
    struct choice choice = {0};
    int jobserver[2];
    if (choose_named(&choice, invocation, is_plain, error) < 0)
        return -1;
    if (is_plain && jobserver_pass_on(spec, invocation->result_fd, jobserver) &&
        (choose(&choice, jobserver[0], error) < 0 || choose(&choice, jobserver[1], error) < 0))
        return -1;
    for (size_t i = 0; i < choice.count; i++)
        if (add_chosen(set, spec, &choice, &choice.items[i], error) < 0)
            return -1;
    return is_plain ? add_standard(set, spec, console_is_interactive(invocation), error) : 0;
}

void descriptors_each(struct descriptors *set, void (*step)(struct relay *relay))
{
    for (size_t i = 0; i < set->count; i++)
        if (set->relays[i])
            step(set->relays[i]);
}

bool descriptors_have_backlog(const struct descriptors *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->relays[i] && set->relays[i]->writer.pending.length)
            return true;
    return false;
}

void descriptors_note_loss(const struct descriptors *set, struct result *result)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->relays[i])
            caller_output_note_loss(&set->relays[i]->writer, result);
}

void descriptors_close(struct descriptors *set)
{
    descriptors_each(set, relay_close);
    while (set->count)
        free(set->relays[--set->count]);
    strlist_free(&set->warnings);
}
