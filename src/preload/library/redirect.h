/* The core of the library that commands load where there are no mounts.
 *
 * A wrapper knows only which arguments are paths. It hands all six argument registers on as they
 * are, so one form serves for every function, also for a variadic one such as open(). This folder
 * therefore includes no header that declares the functions which it wraps. */
#pragma once

#include <linux/limits.h>
#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))
#define ARGUMENT_COUNT 6
/* Which arguments are paths. */
#define PATH_AT(index) (1U << (index))
/* The first argument, if it is relative, starts at the current directory. */
#define FROM_CURRENT PATH_AT(ARGUMENT_COUNT)
/* It has one path, and may tell whether that is a symlink. */
#define SEES_LINKS PATH_AT(ARGUMENT_COUNT + 1)

typedef long any_function(long, ...);

/* The function of that name which the program would have called without this library, or NULL. */
any_function *find_next(any_function **found, const char *name);
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static any_function *cached;                                                               \
        cached ?: find_next(&cached, #name);                                                       \
    })

bool is_redirected(const char *path);
/* Whether a real path is one that others are redirected to. */
bool is_private(const char *path);
/* Returns `path` itself, or `buffer` with the path that takes its place. Keeps errno. */
const char *redirect(const char *path, char buffer[PATH_MAX]);
/* Puts the path that a program knows in place of a real one, where the table says so. */
void restore_path(char *path);
/* Calls `next`, with the arguments that `paths` names redirected. It names at most two. */
long call_redirected(any_function *next, unsigned paths, const long arguments[ARGUMENT_COUNT]);

#define WRAPPER(name)                                                                              \
    EXPORTED long name(long a, long b, long c, long d, long e, long f);                            \
    long name(long a, long b, long c, long d, long e, long f)
#define ARGUMENTS ((long[ARGUMENT_COUNT]){a, b, c, d, e, f})
#define WRAP(name, paths)                                                                          \
    WRAPPER(name)                                                                                  \
    {                                                                                              \
        return call_redirected(NEXT(name), paths, ARGUMENTS);                                      \
    }
