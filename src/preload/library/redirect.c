/* Looks a path up in the table. This runs in any program, in signal handlers and before the C
 * library has started, so it allocates nothing, and takes little stack unless a path matches. */
#include "preload/library/redirect.h"

#include "preload/redirect_table.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#pragma weak dlvsym

/* Not static or const, or the compiler would take the mark for its content. */
char redirect_table[REDIRECT_TABLE_SIZE] __attribute__((used)) = REDIRECT_TABLE_MARK;

EXPORTED void sbxrun_stop_redirecting(void);

void sbxrun_stop_redirecting(void)
{
    redirect_table[0] = '\0';
}

/* Before glibc 2.36, dlsym() finds the oldest version of these, which behaves differently. */
static const char *version_of(const char *name)
{
    if (strcmp(name, "realpath") == 0)
        return "GLIBC_2.3";
    if (strncmp(name, "nftw", strlen("nftw")) == 0)
        return "GLIBC_2.3.3";
    return strncmp(name, "posix_spawn", strlen("posix_spawn")) == 0 && !strstr(name, "_add")
               ? "GLIBC_2.15"
               : NULL;
}

any_function *find_next(any_function **found, const char *name)
{
    int code = errno;
    const char *version = version_of(name);
    void *next = dlsym(RTLD_NEXT, name);
    if (version && dlvsym && next == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
        next = dlvsym(RTLD_NEXT, name, version) ?: next;
    errno = code;
    return *found = (any_function *)next;
}

/* Whether ".." leads out of the directory to which `rest` is relative. */
static bool climbs_out(const char *rest)
{
    for (int depth = 0; *(rest += strspn(rest, "/"));) {
        size_t length = strcspn(rest, "/");
        bool is_dots = length <= 2 && strspn(rest, ".") == length;
        if ((depth += is_dots ? 1 - (int)length : 1) < 0)
            return true;
        rest += length;
    }
    return false;
}

static const char *skip_extra_slashes(const char *path)
{
    return path + strspn(path + 1, "/");
}

static bool is_within(const char *path, const char *directory, size_t length)
{
    return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
}

static const char *next_entry(const char *entry)
{
    const char *to = entry + strlen(entry) + 1;
    return to + strlen(to) + 1;
}

/* Returns the entry that redirects the path, or NULL. */
static const char *find_entry(const char *path)
{
    const char *best = NULL;
    size_t best_length = 0;
    if (!path || path[0] != '/')
        return NULL;
    path = skip_extra_slashes(path);
    for (const char *entry = redirect_table; *entry; entry = next_entry(entry)) {
        const char *from = entry + 1;
        size_t length = strlen(from);
        if (length > best_length && is_within(path, from, length)) {
            best = entry;
            best_length = length;
        }
    }
    return best && *best != REDIRECT_NOT && !climbs_out(path + best_length) ? best : NULL;
}

bool is_redirected(const char *path)
{
    return find_entry(path);
}

bool is_private(const char *path)
{
    for (const char *entry = redirect_table; *entry; entry = next_entry(entry)) {
        const char *to = entry + strlen(entry) + 1;
        if (*to && is_within(path, to, strlen(to)))
            return true;
    }
    return false;
}

/* A program that enters a place, as `mkdir -p` does, goes on by relative names. Links lead it back
 * to the entries that stay the host's, or it would make private ones of the same name. */
static void link_kept_entries(const char *place, const char *to, char buffer[PATH_MAX])
{
    size_t length = strlen(place);
    for (const char *entry = redirect_table; *entry; entry = next_entry(entry)) {
        const char *kept = entry + 1;
        if (*entry != REDIRECT_NOT || strncmp(kept, place, length) != 0 ||
            strrchr(kept, '/') != kept + length || strlen(to) + strlen(kept) >= PATH_MAX)
            continue;
        memcpy(stpcpy(buffer, to), kept + length, strlen(kept + length) + 1);
        if ((int)NEXT(access)((long)buffer, 0) < 0)
            NEXT(symlink)((long)kept, buffer);
    }
}

const char *redirect(const char *path, char buffer[PATH_MAX])
{
    const char *entry = find_entry(path);
    if (!entry)
        return path;
    const char *to = entry + strlen(entry) + 1;
    const char *rest = skip_extra_slashes(path) + strlen(entry + 1);
    if (strlen(to) + strlen(rest) >= PATH_MAX)
        return path;
    int code = errno;
    if (*entry == REDIRECT_AND_MAKE && (int)NEXT(access)((long)to, 0) < 0)
        NEXT(mkdir)((long)to, 0700);
    if (!rest[strspn(rest, "/.")])
        link_kept_entries(entry + 1, to, buffer);
    errno = code;
    memcpy(stpcpy(buffer, to), rest, strlen(rest) + 1);
    return buffer;
}

void restore_path(char *path)
{
    for (const char *entry = redirect_table; *entry; entry = next_entry(entry)) {
        const char *from = entry + 1, *to = entry + strlen(entry) + 1;
        size_t length = strlen(to);
        if (*entry == REDIRECT_BOTH_WAYS && strlen(from) <= length && is_within(path, to, length)) {
            memmove(mempcpy(path, from, strlen(from)), path + length, strlen(path + length) + 1);
            return;
        }
    }
}

/* A mirror links to a large file by the very path that is redirected to the link. A program that
 * resolves links by itself would go round for ever, so it is shown the file. */
static bool is_link_to(const char *link, const char *path, char buffer[PATH_MAX])
{
    int code = errno;
    const char *entry = find_entry(path);
    long length = entry && *entry == REDIRECT_BOTH_WAYS
                      ? NEXT(readlink)((long)link, buffer, (size_t)PATH_MAX)
                      : -1;
    errno = code;
    return length == (long)strlen(path) && memcmp(buffer, path, (size_t)length) == 0;
}

static long call(any_function *next, const long arguments[ARGUMENT_COUNT])
{
    return next(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

static __attribute__((noinline)) long call_with_copies(any_function *next, unsigned paths,
                                                       const long arguments[ARGUMENT_COUNT])
{
    char buffers[2][PATH_MAX];
    long copy[ARGUMENT_COUNT];
    int used = 0, last = 0;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        copy[i] = paths & PATH_AT(i)
                      ? (long)redirect((const char *)arguments[last = i], buffers[used++])
                      : arguments[i];
    const char *given = (const char *)arguments[last], *path = (const char *)copy[last];
    if ((paths & SEES_LINKS) && is_link_to(path, given, buffers[1]))
        return call(next, arguments);
    long result = call(next, copy);
    /* Having been shown a file, the program may open it with O_NOFOLLOW. */
    return (int)result == -1 && errno == ELOOP && used == 1 && is_link_to(path, given, buffers[1])
               ? call(next, arguments)
               : result;
}

/* `mkdir -p /var/tmp/a` enters /var, and then names "tmp". */
static bool may_enter_redirected(const char *path)
{
    size_t length = path ? strcspn(path, "/") : 0;
    for (const char *entry = redirect_table; length && *entry; entry = next_entry(entry)) {
        const char *name = strrchr(entry, '/') + 1;
        if (*entry != REDIRECT_NOT && strncmp(name, path, length) == 0 && !name[length])
            return true;
    }
    return false;
}

static __attribute__((noinline)) long call_from_current(any_function *next,
                                                        const long arguments[ARGUMENT_COUNT])
{
    char path[PATH_MAX];
    long copy[ARGUMENT_COUNT];
    const char *relative = (const char *)arguments[0];
    memcpy(copy, arguments, sizeof copy);
    if (NEXT(getcwd)((long)path, sizeof path) && strlen(path) + strlen(relative) + 2 <= PATH_MAX) {
        memcpy(stpcpy(path + (path[1] ? strlen(path) : 0), "/"), relative, strlen(relative) + 1);
        copy[0] = is_redirected(path) ? (long)path : copy[0];
    }
    return call_redirected(next, PATH_AT(0), copy);
}

long call_redirected(any_function *next, unsigned paths, const long arguments[ARGUMENT_COUNT])
{
    if (!next) {
        errno = ENOSYS;
        return -1;
    }
    if ((paths & FROM_CURRENT) && may_enter_redirected((const char *)arguments[0]))
        return call_from_current(next, arguments);
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        if ((paths & PATH_AT(i)) && is_redirected((const char *)arguments[i]))
            return call_with_copies(next, paths, arguments);
    return call(next, arguments);
}
