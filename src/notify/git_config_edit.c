/* Lets a command change harmless keys in a git config that stays protected.
 *
 * Git writes the new text to config.lock and renames that file. The command could go on writing to
 * it, so the rename never happens. The keeper reads the text into memory, checks that copy with
 * plan/git_edits.c, writes the same copy into the config, and only then removes git's lock.
 *
 * It writes in place, because a new file would drop the read-only mount on the old one in every
 * sandbox that shares the checkout. A write lease makes the change atomic for readers: the kernel
 * grants it only while nobody else has the file open, and holds back every open until it ends. A
 * text that fits in one page takes one write, which a kill cannot divide. In a longer one, the
 * first byte is one that git refuses until the rest is there, so git never obeys a mixture of two
 * texts.
 *
 * Where the write broker protects config.lock, the command gets only a lock that the keeper made,
 * and never one that the host's git is about to rename.
 *
 * References: "Leases" in fcntl(2); fallocate(2); mount_namespaces(7).
 * Tests: tests/dev-git-edits.bats */
#include "notify/git_config_edit.h"

#include "plan/git_edits.h"
#include "plan/write_rules.h"
#include "util/git_config.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LOCKS 16
#define MAX_PATHS_SHOWN 8
#define SMALLEST_PAGE 4096
#define MAX_LEASE_WAIT_MS 1000

/* A keeper has one job. The descriptors keep the inode numbers from being used again. */
static int locks[MAX_LOCKS];
static size_t lock_count;
static struct strlist edited, unshared_paths;

struct edit {
    const struct call *call;
    const struct protected_path *item;
    int directory; /* without the read-only mount on the config */
    struct buffer before, after;
};

static const struct protected_path *editable_at(const struct plan *plan, const char *path)
{
    const struct protected_path *item = protected_paths_find(&plan->protected_paths, path);
    return item && strcmp(item->dest, path) == 0 && git_config_is_editable(plan, item) ? item
                                                                                       : NULL;
}

bool config_edit_may_lock(const struct call *call, const struct place *place)
{
    if (place->kind != PLACE_PROTECTED || !ends_with(place->path, ".lock"))
        return false;
    const struct plan *plan = call->notifier->plan;
    AUTO_FREE char *config = copy_bytes(place->path, strlen(place->path) - strlen(".lock"));
    return editable_at(plan, config) && !protected_paths_find(&plan->protected_paths, place->path);
}

int64_t config_edit_lock(const struct call *call, const struct place *place)
{
    int fd = open_beneath(place->fd, place->name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return -errno;
    int *slot = &locks[lock_count % MAX_LOCKS];
    if (lock_count++ >= MAX_LOCKS)
        close_fd(slot);
    *slot = fd;
    int64_t result = call_answer_with_descriptor(call, fd, true);
    if (result < 0 && result != CALL_DEFERRED)
        (void)unlinkat(place->fd, place->name, 0); /* the call will be made again */
    return result;
}

bool config_edit_owns(int fd, const char *name)
{
    struct stat file, lock;
    if (!lock_count || fstatat(fd, name ?: "", &file, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return false;
    for (size_t i = 0; i < lock_count && i < MAX_LOCKS; i++)
        if (fstat(locks[i], &lock) == 0 && same_file(&lock, &file))
            return true;
    return false;
}

static int64_t refuse(const struct edit *edit, const char *key, const char *why)
{
    AUTO_FREE char *what = format_string("%.200s in %s", key, edit->item->path);
    AUTO_BUFFER struct buffer hint = {0};
    buffer_printf(&hint, "%.200s %s, so make the change outside; to allow any change anyway: --rw ",
                  key, why);
    text_add_shell_word(&hint, edit->item->path);
    call_report(edit->call, DENIAL_FILE, what, hint.data);
    return -EPERM;
}

static int open_regular(int directory, const char *name, int flags)
{
    struct stat status;
    AUTO_CLOSE int file = open_beneath(directory, name, O_PATH, 0);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    /* Through another hard link, this would change some other checkout too. */
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
        return errno = EMLINK, -1;
    return open(fd_link(file).path, flags | O_NONBLOCK | O_CLOEXEC);
}

/* The lease ends when the descriptor is closed. Its signal, SIGIO, is blocked in a keeper. */
static int open_leased(const struct edit *edit)
{
    const struct notifier *notifier = edit->call->notifier;
    uint64_t left_ms = notifier->time_left_ms(notifier->owner);
    uint64_t end_ms = now_ms() + (left_ms < MAX_LEASE_WAIT_MS ? left_ms : MAX_LEASE_WAIT_MS);
    for (;; (void)usleep(1000)) {
        AUTO_CLOSE int fd = open_regular(edit->directory, path_name(edit->item->dest), O_RDWR);
        if (fd >= 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0)
            return take_fd(&fd);
        if (errno != EAGAIN || now_ms() >= end_ms)
            return -1;
    }
}

static int write_text(int fd, const struct buffer *text)
{
    if (!text->length)
        return ftruncate(fd, 0);
    if (lseek(fd, 0, SEEK_SET) < 0 || write_all(fd, "!", 1) < 0 ||
        write_all(fd, text->data + 1, text->length - 1) < 0 ||
        ftruncate(fd, (off_t)text->length) < 0)
        return -1;
    return pwrite(fd, text->data, 1, 0) == 1 ? 0 : -1;
}

/* Blank lines cover the rest of the old text, so the file is right even before it is cut. */
static int write_page(int fd, const struct buffer *text, size_t length)
{
    char page[SMALLEST_PAGE];
    memset(page, '\n', sizeof page);
    memcpy(page, buffer_string(text), text->length);
    ssize_t written = pwrite(fd, page, length, 0);
    if (written >= 0 && (size_t)written < length)
        return errno = ENOSPC, -1;
    return written < 0 ? -1 : ftruncate(fd, (off_t)text->length);
}

static int replace_text(int fd, const struct buffer *old, const struct buffer *new)
{
    size_t length = old->length > new->length ? old->length : new->length;
    return length <= SMALLEST_PAGE ? write_page(fd, new, length) : write_text(fd, new);
}

static int64_t overwrite(int fd, const struct edit *edit)
{
    if (edit->after.length > edit->before.length &&
        fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)edit->after.length) < 0 && errno != EOPNOTSUPP)
        return -errno;
    if (replace_text(fd, &edit->before, &edit->after) == 0)
        return 0;
    int code = errno;
    (void)replace_text(fd, &edit->after, &edit->before);
    return -code;
}

/* A command that lies here only has its own edit dropped. */
static bool is_from_git_init(const struct call *call)
{
    static const char word[] = "\0init";
    AUTO_FREE char *path = format_string("/proc/%d/cmdline", call->thread);
    AUTO_BUFFER struct buffer line = {0};
    return read_file(AT_FDCWD, path, SMALLEST_PAGE, &line) == 0 &&
           memmem(buffer_string(&line), line.length, word, sizeof word);
}

static int64_t check_edit(struct edit *edit)
{
    AUTO_FREE char *git = path_parent(edit->item->dest);
    AUTO_STRLIST struct strlist unshared = {0};
    struct git_repository repository = {edit->call->notifier->plan, git, NULL, &unshared};
    const char *why;
    AUTO_FREE char *key = git_edit_refused_key(&repository, &edit->before, &edit->after, &why);
    /* It finds that it cannot change the config's mode, and takes that for true of all files. */
    if (key && strcmp(key, "core.filemode") == 0 && is_from_git_init(edit->call)) {
        buffer_free(&edit->after);
        buffer_add_string(&edit->after, buffer_string(&edit->before));
        return 0;
    }
    if (key)
        return refuse(edit, key, why);
    repository.unshared_paths = NULL;
    if (git_config_reads_worktree_file(&edit->after) &&
        !git_config_reads_worktree_file(&edit->before) &&
        !git_config_is_harmless(&repository, "config.worktree"))
        return refuse(edit, "extensions.worktreeconfig", "would put config.worktree in force");
    STRLIST_EACH (path, &unshared)
        if (unshared_paths.count < MAX_PATHS_SHOWN)
            strlist_add_once(&unshared_paths, path);
    return 0;
}

static int64_t install(struct edit *edit)
{
    AUTO_CLOSE int fd = open_leased(edit);
    if (fd < 0 && errno == ENOENT && !edit->item->mode) {
        int64_t verdict = check_edit(edit);
        if (verdict < 0)
            return verdict;
        (void)mknodat(edit->directory, path_name(edit->item->dest), S_IFREG | 0644, 0);
        fd = open_leased(edit);
    }
    if (fd < 0 || read_all(fd, GIT_EDIT_MAX_SIZE, &edit->before) < 0) {
        AUTO_FREE char *why = format_string("cannot be rewritten safely (%s)", strerror(errno));
        return refuse(edit, "the text", why);
    }
    return check_edit(edit) ?: overwrite(fd, edit);
}

static int64_t commit_lock(const struct call *call, const struct protected_path *item,
                           const struct place *lock)
{
    const struct plan *plan = call->notifier->plan;
    if (plan_brokers_writes(plan) && !config_edit_owns(lock->fd, lock->name))
        return CALL_PROCEEDS; /* to the write broker, which refuses it */
    struct edit edit = {call, item, lock->fd, {0}, {0}};
    if (item->protection == PROTECT_BY_MOUNT)
        edit.directory = call->notifier->config_directories[item - plan->protected_paths.items];
    AUTO_CLOSE int fd = open_regular(lock->fd, lock->name, O_RDONLY);
    int64_t result = fd < 0 ? -errno
                     : read_all(fd, GIT_EDIT_MAX_SIZE, &edit.after) < 0
                         ? refuse(&edit, "the text", "is larger than 256 KiB")
                         : install(&edit);
    buffer_free(&edit.before);
    buffer_free(&edit.after);
    if (result < 0)
        return result;
    strlist_add_once(&edited, item->dest);
    return unlinkat(lock->fd, lock->name, 0) < 0 ? -errno : 0;
}

static bool find_name(const struct call *call, int argument, struct place *place)
{
    bool is_at = strcmp(call->name, "rename") != 0;
    const uint64_t *arguments = call->arguments + (ptrdiff_t)argument * (is_at ? 2 : 1);
    return call_read_string(call, arguments[is_at], place->given, sizeof place->given) == 0 &&
           strstr(place->given, "config") &&
           place_find_name(call, is_at ? (int)arguments[0] : AT_FDCWD, place) == 0;
}

int64_t handle_config_edit(const struct call *call)
{
    const struct plan *plan = call->notifier->plan;
    PLACE(from);
    PLACE(to);
    if (!plan->policy.git_config_edits ||
        (strcmp(call->name, "renameat2") == 0 && (unsigned)call->arguments[4]) ||
        !find_name(call, 1, &to) || !find_name(call, 0, &from))
        return CALL_PROCEEDS;
    const struct protected_path *item = editable_at(plan, to.path);
    AUTO_FREE char *lock = format_string("%s.lock", to.path);
    if (!item || strcmp(from.path, lock) != 0 || protected_paths_find(&plan->protected_paths, lock))
        return CALL_PROCEEDS;
    return commit_lock(call, item, &from);
}

/* `git remote rename` passes through this state, so it cannot be refused. */
void config_edit_finish(const struct plan *plan, struct strlist *warnings)
{
    STRLIST_EACH (path, &unshared_paths)
        strlist_printf(warnings,
                       "git's config now names %.200s, which is not shared and so was not checked: "
                       "a push to it runs the hooks there",
                       path);
    STRLIST_EACH (path, &edited) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_FREE char *git = path_parent(path);
        AUTO_FREE char *key =
            git_config_read(path, &text) < 0 || !ends_with(path, "/config")
                ? NULL
                : git_key_without_remote(&(struct git_repository){plan, git, NULL, NULL}, &text);
        if (key)
            strlist_printf(warnings,
                           "%.200s in %s names a remote that is not defined, which git would take "
                           "for a path in the checkout: correct it before you push or pull",
                           key, path);
    }
}
