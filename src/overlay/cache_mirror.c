/* Opens the part of a project's store in which the landlock backend's commands keep their caches.
 *
 * Commands have shaped that tree, and one may be changing it now. A symlink in it could lead a copy
 * to a file of the host's. So the directories are made by descriptor and through no symlink, and
 * the host's content is brought in by a child that is confined as the command is, but for the
 * project's other mirrors. So it can neither copy a hidden file nor write to the host's caches.
 *
 * References: openat2(2), landlock(7).
 * Tests: tests/caches-landlock.bats */
#include "overlay/cache_mirror.h"

#include "confine/capabilities.h"
#include "confine/landlock.h"
#include "overlay/cache_store.h"
#include "overlay/file_tree.h"
#include "overlay/mirror_fill.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A cache that the project has written to is one that it uses. */
static bool needs_filling(const struct mirror *mirror, int directory)
{
    if (!mirror->source || mirror->is_used)
        return mirror->source;
    AUTO_CLOSEDIR DIR *stream = open_directory(directory, ".");
    return stream && next_entry(stream);
}

static int confine_filler(const struct mirrors *mirrors, const struct plan *plan)
{
    struct error ignored;
    struct strlist none = {0}, pieces = {0};
    struct landlock_request request = {plan, .private_directory = mirrors->path,
                                       .allowed_programs = &none, .denied_programs = &none,
                                       .pieces = &pieces};
    sigset_t signals;
    sigemptyset(&signals);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || signal(SIGALRM, SIG_DFL) == SIG_ERR ||
        sigprocmask(SIG_SETMASK, &signals, NULL) < 0 || close_other_fds(NULL, 0) < 0)
        return -1;
    alarm(MIRROR_FILL_SECONDS);
    int ruleset = landlock_build(&request, &ignored);
    return ruleset < 0 || capabilities_drop(0, &ignored) < 0 ? -1
                                                             : landlock_enter(ruleset, &ignored);
}

/* Returns whether all is there. */
static bool fill(const struct mirrors *mirrors, const struct plan *plan, const bool *is_wanted)
{
    int status = 0;
    pid_t child = _Fork();
    if (child != 0)
        return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
    memory_on_exhaustion(NULL);
    if (confine_filler(mirrors, plan) < 0)
        _exit(1);
    for (size_t i = 0; i < plan->caches.mirror_count; i++)
        if (is_wanted[i] && mirror_fill(mirrors->path, &plan->caches.mirrors[i]) < 0)
            status = 1;
    _exit(status);
}

static int write_copy(int top, const char *path, const char *text)
{
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = tree_make_path(top, above, true);
    if (parent < 0 || remove_tree(parent, path_name(path)) < 0)
        return -1;
    AUTO_CLOSE int file = open_beneath(parent, path_name(path), O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0)
        return errno == EEXIST ? 0 : -1; /* another run has just written the same */
    return write_all(file, text, strlen(text));
}

int mirrors_open(struct mirrors *mirrors, const struct plan *plan, struct error *error)
{
    const struct cache_plan *caches = &plan->caches;
    if (*caches->refusal.text)
        return fail(error, "%s", caches->refusal.text);
    if ((mirrors->store = cache_store_open(caches, error)) < 0)
        return -1;
    AUTO_CLOSE int top = tree_make_path(mirrors->store, "/" CACHE_MIRRORS, true);
    if (top < 0 || !(mirrors->path = read_link(AT_FDCWD, fd_link(top).path)))
        return fail_errno(error, "cannot use the store %s", caches->store);
    AUTO_FREE bool *is_wanted = reallocate(NULL, caches->mirror_count, sizeof *is_wanted);
    bool wants_any = false;
    for (size_t i = 0; i < caches->mirror_count; i++) {
        AUTO_CLOSE int directory = tree_make_path(top, caches->mirrors[i].path, true);
        if (directory < 0) {
            fail_errno(error, "cannot prepare %s", caches->mirrors[i].path);
            return fail_hint(error, "try sbxrun --clear-cache");
        }
        wants_any |= is_wanted[i] = needs_filling(&caches->mirrors[i], directory);
    }
    for (size_t i = 0; i + 1 < caches->copies.count; i += 2)
        if (write_copy(top, caches->copies.items[i], caches->copies.items[i + 1]) < 0)
            return fail_errno(error, "cannot prepare %s", caches->copies.items[i]);
    mirrors->is_incomplete = wants_any && !fill(mirrors, plan, is_wanted);
    return 0;
}

void mirrors_close(struct mirrors *mirrors)
{
    close_fd(&mirrors->store);
    free(TAKE(mirrors->path));
}
