/* make tells its children of its options in MAKEFLAGS. One of them names the jobserver: a pipe that
 * holds a byte for each job that may still start. Since make 4.4 that is a named pipe, whose path
 * the sandbox lacks, so it is opened here and passed on in the older form.
 *
 * Variables from make's command line follow " -- ". They may be secrets, and are left out unless
 * the policy passes MAKEFLAGS on itself.
 *
 * References: the GNU make manual, "POSIX Jobserver Interaction". Tests: tests/descriptors.bats */
#include "cli/jobserver.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPTION "--jobserver-auth="

/* make closes the pipe for a command that it does not take for a sub-make, and leaves MAKEFLAGS as
 * it is. The numbers may then be anything's. */
static bool find_pipe(const char *numbers, int result_fd, int ends[2])
{
    char *comma;
    ends[0] = (int)strtol(numbers, &comma, 10);
    ends[1] = *comma == ',' ? (int)strtol(comma + 1, NULL, 10) : -1;
    struct stat status[2];
    for (int i = 0; i < 2; i++)
        if (ends[i] <= STDERR_FILENO || ends[i] == result_fd || fcntl(ends[i], F_GETFD) != 0 ||
            fstat(ends[i], &status[i]) < 0 || !S_ISFIFO(status[i].st_mode))
            return false;
    return same_file(&status[0], &status[1]);
}

/* The descriptors stay open until sbxrun exits. */
static bool open_named_pipe(const char *path, int ends[2])
{
    struct stat status;
    AUTO_CLOSE int found = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), reader = -1;
    if (found < 0 || fstat(found, &status) < 0 || !S_ISFIFO(status.st_mode) ||
        (reader = open(fd_link(found).path, O_RDWR | O_CLOEXEC)) < 0 ||
        (ends[1] = open(fd_link(found).path, O_RDWR | O_CLOEXEC)) < 0)
        return false;
    ends[0] = take_fd(&reader);
    return true;
}

static bool is_wanted(const struct policy *policy, const char *name)
{
    return (policy->common_env || policy->inherit_env || strlist_has(&policy->env, name)) &&
           !strlist_has(&policy->unset_env, name) && !strlist_get(&policy->env, name);
}

bool jobserver_pass_on(struct job_spec *spec, int result_fd, int ends[2])
{
    const struct policy *policy = spec->policy;
    const char *given = getenv("MAKEFLAGS"), *level = getenv("MAKELEVEL");
    if (!given || !level || !is_wanted(policy, "MAKEFLAGS"))
        return false;
    if (is_wanted(policy, "MAKELEVEL"))
        strlist_set(&spec->set_env, "MAKELEVEL", level);
    const char *variables = starts_with(given, "-- ") ? given : strstr(given, " -- ") ?: strchr(given, '\0');
    AUTO_FREE char *flags = copy_bytes(given, (size_t)(variables - given));
    if (!policy->inherit_env && !strlist_has(&policy->env, "MAKEFLAGS"))
        variables = "";

    char *value = NULL; /* of the last, which is the one that counts */
    for (char *at = flags; (at = strstr(at, OPTION)); at = value)
        value = at + strlen(OPTION);
    const char *rest = value ? value + strcspn(value, " ") : "";
    AUTO_FREE char *server = value ? copy_bytes(value, (size_t)(rest - value)) : NULL;
    bool has_server =
        server && (starts_with(server, "fifo:") ? open_named_pipe(server + strlen("fifo:"), ends)
                                                : find_pipe(server, result_fd, ends));
    if (has_server)
        strlist_printf(&spec->set_env, "MAKEFLAGS=%.*s%d,%d%s%s", (int)(value - flags), flags,
                       ends[0], ends[1], rest, variables);
    else
        strlist_printf(&spec->set_env, "MAKEFLAGS=%s%s", flags, variables);
    return has_server;
}
