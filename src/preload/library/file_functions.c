/* Wraps the functions that name a file. The C library calls its own functions directly, so fopen()
 * needs a wrapper as much as open() does. */
#include "preload/library/redirect.h"

#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define FAMILY_UNIX 1

#define FIRST(name) WRAP(name, PATH_AT(0) | FROM_CURRENT)
#define SECOND(name) WRAP(name, PATH_AT(1))
#define THIRD(name) WRAP(name, PATH_AT(2))
#define LOOKS(name, index) WRAP(name, PATH_AT(index) | SEES_LINKS | ((index) ? 0 : FROM_CURRENT))
#define BOTH(name) WRAP(name, PATH_AT(0) | PATH_AT(1))
#define BOTH_AT(name) WRAP(name, PATH_AT(1) | PATH_AT(3))
#define TEMPLATE(name)                                                                             \
    WRAPPER(name)                                                                                  \
    {                                                                                              \
        return call_with_template(NEXT(name), ARGUMENTS);                                          \
    }

/* These fill in the end of their first argument. mkdtemp() also returns it. */
static long call_with_template(any_function *next, const long arguments[ARGUMENT_COUNT])
{
    char buffer[PATH_MAX], *template = (char *)arguments[0];
    const char *path = redirect(template, buffer);
    long result = next((long)path, arguments[1], arguments[2]);
    char *name = strrchr(template, '/');
    const char *chosen = strrchr(path, '/');
    if (path != template && strlen(name) == strlen(chosen))
        memcpy(name, chosen, strlen(chosen) + 1);
    return result == (long)path ? (long)template : result;
}

/* The kernel follows a link, so its text has to be redirected too. One that outlasts the sandbox,
 * such as in the workdir, keeps the text that it was given. */
static bool redirects_text(const char *text, int directory, const char *name)
{
    char link[sizeof "/proc/self/fd/2147483647"] = "/proc/self/cwd", real[PATH_MAX];
    if (!name || name[0] == '/' || !is_redirected(text))
        return is_redirected(name);
    if (directory >= 0)
        NEXT(snprintf)((long)link, sizeof link, "/proc/self/fd/%d", directory);
    long length = NEXT(readlink)((long)link, real, sizeof real - 1);
    real[length < 0 ? 0 : length] = '\0';
    return is_private(real);
}

WRAPPER(symlink)
{
    bool redirects = redirects_text((const char *)a, -1, (const char *)b);
    return call_redirected(NEXT(symlink), redirects ? PATH_AT(0) | PATH_AT(1) : 0, ARGUMENTS);
}

WRAPPER(symlinkat)
{
    bool redirects = redirects_text((const char *)a, (int)b, (const char *)c);
    return call_redirected(NEXT(symlinkat), redirects ? PATH_AT(0) | PATH_AT(2) : 0, ARGUMENTS);
}

// clang-format off
FIRST(open) FIRST(open64) FIRST(creat) FIRST(creat64) FIRST(fopen) FIRST(fopen64) FIRST(freopen)
FIRST(freopen64) FIRST(stat) FIRST(stat64) FIRST(statfs) FIRST(statfs64) FIRST(statvfs)
FIRST(statvfs64) FIRST(truncate) FIRST(truncate64) FIRST(scandir) FIRST(scandir64) FIRST(ftw)
FIRST(ftw64) FIRST(nftw) FIRST(nftw64) FIRST(__open_2) FIRST(__open64_2) FIRST(access)
FIRST(eaccess) FIRST(euidaccess) FIRST(chdir) FIRST(opendir) FIRST(mkdir) FIRST(rmdir) FIRST(unlink)
FIRST(remove) FIRST(mkfifo) FIRST(mknod) FIRST(chmod) FIRST(lchmod) FIRST(chown) FIRST(lchown)
FIRST(utime) FIRST(utimes) FIRST(lutimes) FIRST(realpath) FIRST(__realpath_chk)
FIRST(canonicalize_file_name) FIRST(pathconf) FIRST(getxattr) FIRST(lgetxattr) FIRST(setxattr)
FIRST(lsetxattr) FIRST(listxattr) FIRST(llistxattr) FIRST(removexattr) FIRST(lremovexattr)

SECOND(openat) SECOND(openat64) SECOND(__xstat) SECOND(__xstat64) SECOND(__openat_2)
SECOND(__openat64_2) SECOND(faccessat) SECOND(mkdirat) SECOND(unlinkat) SECOND(mkfifoat)
SECOND(mknodat) SECOND(__xmknod) SECOND(fchmodat) SECOND(fchownat) SECOND(utimensat)
SECOND(futimesat) SECOND(inotify_add_watch) SECOND(posix_spawn_file_actions_addchdir_np)

THIRD(posix_spawn_file_actions_addopen)

LOOKS(lstat, 0) LOOKS(lstat64, 0) LOOKS(readlink, 0) LOOKS(__readlink_chk, 0) LOOKS(fstatat, 1)
LOOKS(fstatat64, 1) LOOKS(__lxstat, 1) LOOKS(__lxstat64, 1) LOOKS(statx, 1) LOOKS(readlinkat, 1)
LOOKS(__fxstatat, 2) LOOKS(__fxstatat64, 2)

BOTH(rename) BOTH(link) BOTH_AT(renameat) BOTH_AT(renameat2) BOTH_AT(linkat)

TEMPLATE(mkstemp) TEMPLATE(mkstemp64) TEMPLATE(mkostemp) TEMPLATE(mkostemp64) TEMPLATE(mkstemps)
TEMPLATE(mkstemps64) TEMPLATE(mkostemps) TEMPLATE(mkostemps64) TEMPLATE(mkdtemp)

/* Compilers record it, and should make the same from a cached package as they do outside. */
WRAPPER(getcwd)
{
    long path = call_redirected(NEXT(getcwd), 0, ARGUMENTS);
    if (path)
        restore_path((char *)path);
    return path;
}
// clang-format on

/* The C library's own always uses /tmp, whatever TMPDIR says. */
static long open_temporary_file(void)
{
    char path[] = "/tmp/tmpfXXXXXX";
    int fd = (int)mkstemp((long)path, 0, 0, 0, 0, 0);
    if (fd < 0)
        return 0;
    unlink((long)path, 0, 0, 0, 0, 0);
    long stream = NEXT(fdopen)(fd, "w+");
    if (!stream)
        NEXT(close)(fd);
    return stream;
}

EXPORTED long tmpfile(void) __attribute__((alias("open_temporary_file")));
EXPORTED long tmpfile64(void) __attribute__((alias("open_temporary_file")));

static __attribute__((noinline)) long call_with_socket(any_function *next, long fd,
                                                       const struct sockaddr_un *given, long length)
{
    struct sockaddr_un address = {.sun_family = FAMILY_UNIX};
    char name[sizeof address.sun_path + 1] = "", buffer[PATH_MAX];
    memcpy(name, given->sun_path, (unsigned)length - offsetof(struct sockaddr_un, sun_path));
    const char *path = redirect(name, buffer);
    if (path == name || strlen(path) >= sizeof address.sun_path)
        return next(fd, given, length);
    memcpy(address.sun_path, path, strlen(path) + 1);
    return next(fd, &address, sizeof address);
}

static long call_with_address(any_function *next, const long arguments[ARGUMENT_COUNT])
{
    const struct sockaddr_un *address = (const struct sockaddr_un *)arguments[1];
    unsigned length = (unsigned)arguments[2];
    if (address && length > offsetof(struct sockaddr_un, sun_path) && length <= sizeof *address &&
        address->sun_family == FAMILY_UNIX)
        return call_with_socket(next, arguments[0], address, length);
    return next(arguments[0], address, arguments[2]);
}

WRAPPER(bind)
{
    return call_with_address(NEXT(bind), ARGUMENTS);
}

WRAPPER(connect)
{
    return call_with_address(NEXT(connect), ARGUMENTS);
}

/* libuv, Rust and others make the newer calls by number. */
EXPORTED long syscall(long number, long a, long b, long c, long d, long e, long f);

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_statx)
        return call_redirected(NEXT(syscall), PATH_AT(2) | SEES_LINKS,
                               (long[]){number, a, b, c, d, e});
    if (number == SYS_openat || number == SYS_utimensat)
        return call_redirected(NEXT(syscall), PATH_AT(2), (long[]){number, a, b, c, d, e});
    if (number == SYS_renameat2)
        return call_redirected(NEXT(syscall), PATH_AT(2) | PATH_AT(4),
                               (long[]){number, a, b, c, d, e});
    return NEXT(syscall)(number, a, b, c, d, e, f);
}
