/* sbxrun's directories on the host. Their names in /tmp are predictable, so another user could
 * make one first, or put a symlink there, to read a run's files or to redirect the clean-up.
 *
 * A directory is therefore opened with O_NOFOLLOW first, and its owner and mode are then checked
 * on the descriptor, where they cannot be swapped. Each scratch directory comes from mkdtemp(),
 * with a random name and mode 0700. It is locked with flock(), which the kernel releases when
 * the last process that holds it dies. A later run removes only the directories that it can
 * lock, so it cleans up after a killed run and leaves a live one alone.
 *
 * References: mkdtemp(3), flock(2).
 * Tests: tests/supervision.bats, tests/guard-files.bats, tests/guard-depth.bats */
#include "util/runtime_dir.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Landlock leaves an outer sbxrun's directory in view, but closed. */
static bool is_own_but_closed(const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 && errno == EACCES && lstat(path, &status) == 0 && status.st_uid == geteuid() &&
           status.st_mode & S_IRUSR;
}

char *runtime_directory(void)
{
    const char *base = getenv("XDG_RUNTIME_DIR");
    struct stat status;
    /* su and sudo pass on a variable that names another user's directory. */
    if (base && base[0] == '/' && stat(base, &status) == 0 && status.st_uid == geteuid())
        return path_join(base, "sbxrun");
    AUTO_FREE char *usual = scratch_parent("/tmp", geteuid());
    base = getenv("TMPDIR");
    return base && base[0] == '/' && is_own_but_closed(usual) ? scratch_parent(base, geteuid())
                                                              : TAKE(usual);
}

const char *const scratch_bases[] = {"/tmp", "/var/tmp", "/dev/shm", NULL};

char *scratch_parent(const char *base, uid_t uid)
{
    return format_string("%s/sbxrun-%u", base, (unsigned)uid);
}

static void remove_abandoned(int parent)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(parent, ".");
    for (struct dirent *entry; directory && (entry = next_entry(directory));) {
        if (!starts_with(entry->d_name, "run-"))
            continue;
        AUTO_CLOSE int fd = open_beneath(parent, entry->d_name, O_RDONLY | O_DIRECTORY, 0);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_tree(parent, entry->d_name);
    }
}

void scratch_sweep(void)
{
    for (const char *const *base = scratch_bases; *base; base++) {
        struct stat status;
        AUTO_FREE char *path = scratch_parent(*base, geteuid());
        /* Every run comes here, and two links mean that there is no subdirectory. */
        if (lstat(path, &status) < 0 || status.st_nlink == 2)
            continue;
        AUTO_CLOSE int parent = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (parent >= 0 && fstat(parent, &status) == 0 && status.st_uid == geteuid() &&
            !(status.st_mode & 077))
            remove_abandoned(parent);
    }
}

/* Returns 0, to try again, if another run's sweep removed the directory before it was locked. */
static int create_locked(struct scratch *scratch, const char *parent)
{
    AUTO_FREE char *path = path_join(parent, "run-XXXXXX");
    if (!mkdtemp(path))
        return -1;
    struct stat status;
    AUTO_CLOSE int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0 || stat(path, &status) < 0) {
        (void)rmdir(path);
        return 0;
    }
    *scratch = (struct scratch){TAKE(path), take_fd(&lock)};
    return 1;
}

int scratch_create(struct scratch *scratch, const char *base, struct error *error)
{
    *scratch = (struct scratch){NULL, -1};
    AUTO_FREE char *real_base = realpath(base, NULL);
    if (!real_base)
        return fail_errno(error, "cannot use %s", base);
    AUTO_FREE char *path = scratch_parent(real_base, geteuid());
    AUTO_CLOSE int parent = open_private_directory(path, error);
    if (parent >= 0) {
        remove_abandoned(parent);
    } else { /* Any user can take that name first, and must not be able to stop runs that way. */
        free(path);
        path = TAKE(real_base);
    }
    int created = 0;
    for (int attempt = 0; attempt < 20 && created == 0; attempt++)
        created = create_locked(scratch, path);
    return created > 0 ? 0 : fail_errno(error, "cannot make a directory in %s", path);
}

int scratch_create_anywhere(struct scratch *scratch, const char *base, struct error *error)
{
    const char *other = getenv("TMPDIR");
    if (scratch_create(scratch, base, error) == 0)
        return 0;
    if (!other || other[0] != '/')
        return fail_hint(error, "set TMPDIR to a directory that can be written");
    return scratch_create(scratch, other, error);
}

void scratch_remove(struct scratch *scratch)
{
    if (!scratch->path)
        return;
    remove_tree(AT_FDCWD, scratch->path);
    close_fd(&scratch->lock);
    free(TAKE(scratch->path));
}
