/* open_by_walking() opens what openat2() does, and fails where it fails. */
#include "check.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/path_walk.h"

#include <errno.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static void make_tree(const char *top)
{
    static const char *const links[][2] = {
        {"dir", "to-dir"}, {"file", "to-file"},   {"missing", "dangling"},     {"loop", "loop"},
        {"..", "dir/up"},  {"/proc/self", "own"}, {"/proc/self/cwd", "magic"}, {"dir/", "slash"},
    };
    CHECK(mkdir(top, 0700) == 0 && chdir(top) == 0 && mkdir("dir", 0700) == 0);
    CHECK(mknod("file", S_IFREG | 0600, 0) == 0 && mknod("dir/file", S_IFREG | 0600, 0) == 0);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        CHECK(symlink(links[i][0], links[i][1]) == 0);
}

static char *random_path(bool may_go_up)
{
    static const char *const names[] = {"dir",   "file",    "to-dir", "to-file", "dangling",
                                        "loop",  "up",      "own",    "magic",   "cwd",
                                        "slash", "missing", ".",      "",        ".."};
    struct buffer path = {0};
    buffer_add_string(&path, random_below(8) ? "" : scratch_directory());
    buffer_add_string(&path, path.length ? "/top/" : "./");
    for (uint32_t left = 1 + random_below(3); left-- > 0;)
        buffer_printf(&path, "%s%s", names[random_below(COUNT_OF(names) - !may_go_up)],
                      left ? "/" : "");
    return buffer_take(&path);
}

/* The file that was opened, or the error. */
static char *outcome(const char *path, int opened)
{
    AUTO_CLOSE int fd = opened;
    AUTO_FREE char *file = fd < 0 ? copy_string(strerror(errno)) : read_link(fd, fd_link(fd).path);
    return format_string("%s: %s", path, file);
}

static void compare(const char *path, int flags, unsigned resolve)
{
    struct open_how how = {.flags = (unsigned)flags, .resolve = resolve};
    AUTO_FREE char *expected =
        outcome(path, (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how));
    AUTO_FREE char *actual = outcome(path, open_by_walking(AT_FDCWD, path, flags, 0, resolve));
    CHECK_EQUAL(actual, expected);
}

int main(void)
{
    static const int flags[] = {O_RDONLY, O_PATH, O_PATH | O_DIRECTORY, O_RDONLY | O_DIRECTORY};
    static const unsigned resolves[] = {RESOLVE_NO_SYMLINKS, RESOLVE_NO_MAGICLINKS,
                                        RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH};
    enter_scratch_directory();
    make_tree("top");
    for (int round = 0; round < 5000; round++) {
        unsigned resolve = resolves[random_below(COUNT_OF(resolves))];
        AUTO_FREE char *path = random_path(!(resolve & RESOLVE_BENEATH));
        compare(path, flags[random_below(COUNT_OF(flags))] | (random_below(2) ? O_NOFOLLOW : 0),
                resolve);
    }
    CHECK(open_by_walking(AT_FDCWD, "../top/file", O_PATH, 0, resolves[2]) < 0 && errno == EXDEV);
    CHECK(open_by_walking(AT_FDCWD, "dangling", O_WRONLY | O_CREAT, 0600, resolves[0]) < 0);
    CHECK(errno == ELOOP && access("missing", F_OK) < 0);
    AUTO_CLOSE int made =
        open_by_walking(AT_FDCWD, "dir/new", O_WRONLY | O_CREAT, 0600, resolves[0]);
    CHECK(made >= 0 && access("dir/new", W_OK) == 0);
    return 0;
}
