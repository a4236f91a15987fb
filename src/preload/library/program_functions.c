/* Wraps the functions that start a program or load a library. The C library searches PATH, and the
 * kernel opens a script's interpreter, where no wrapper sees it. So both are done here if they
 * involve a redirected path. */
#include "preload/library/redirect.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#define MAY_EXECUTE 1
/* As much of a script's first line as the kernel reads: see execve(2). */
#define MAX_FIRST_LINE 255

extern char **environ;

/* Where a function has its arguments. */
struct starter {
    any_function *next;
    int program, argv;
    bool searches, returns_error;
};

/* Only a directory can be reached with a slash at its end. `path` has room for one. */
static bool is_program(char *path)
{
    char buffer[PATH_MAX], *end = path + strlen(path);
    memcpy(end, "/", sizeof "/");
    bool is_directory = (int)NEXT(access)((long)redirect(path, buffer), 0) == 0;
    *end = '\0';
    return !is_directory && (int)NEXT(access)((long)redirect(path, buffer), MAY_EXECUTE) == 0;
}

/* Returns `name` if the C library's own search will do. */
static const char *search_path(const char *name, char found[PATH_MAX])
{
    for (const char *at = (const char *)NEXT(getenv)((long)"PATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (length + strlen(name) + sizeof ".//" > PATH_MAX)
            break;
        char *end = length ? mempcpy(found, at, length) : stpcpy(found, ".");
        memcpy(stpcpy(end, "/"), name, strlen(name) + 1);
        if (is_program(found))
            return found;
        at += length;
    }
    return name;
}

static bool has_redirected_path_entry(void)
{
    char entry[NAME_MAX + 1];
    for (const char *at = (const char *)NEXT(getenv)((long)"PATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        *(char *)mempcpy(entry, at, length < NAME_MAX ? length : NAME_MAX) = '\0';
        if (is_redirected(entry))
            return true;
        at += length;
    }
    return false;
}

/* Splits a script's first line into its interpreter and the one argument, which may be empty. */
static char *read_interpreter(const char *script, char line[MAX_FIRST_LINE + 1], char **argument)
{
    int fd =
        (int)NEXT(access)((long)script, MAY_EXECUTE) < 0 ? -1 : (int)NEXT(open)((long)script, 0);
    long length = fd < 0 ? -1 : NEXT(read)(fd, line, (size_t)MAX_FIRST_LINE);
    if (fd >= 0)
        NEXT(close)(fd);
    if (length < 2 || line[0] != '#' || line[1] != '!')
        return NULL;
    line[length] = '\0';
    line[strcspn(line, "\n")] = '\0';
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    char *end = interpreter + strcspn(interpreter, " \t");
    *argument = end + strspn(end, " \t");
    *end = '\0';
    return interpreter;
}

static long call_starter(const struct starter *starter, long arguments[ARGUMENT_COUNT])
{
    return call_redirected(starter->next, PATH_AT(starter->program), arguments);
}

/* Tries again after `failure`, if the program is a script with a redirected interpreter. */
static long start_interpreter(const struct starter *starter, long arguments[ARGUMENT_COUNT],
                              long failure)
{
    char line[MAX_FIRST_LINE + 1], buffer[PATH_MAX], *argument = NULL;
    char *script = (char *)arguments[starter->program], **given = (char **)arguments[starter->argv];
    int code = errno;
    char *interpreter = read_interpreter(redirect(script, buffer), line, &argument);
    errno = code;
    if (!interpreter || !is_redirected(interpreter) || !given || !*given)
        return failure;
    size_t count = 0;
    while (given[count])
        count++;
    char **argv = alloca((count + 3) * sizeof *argv), **at = argv;
    *at++ = interpreter;
    if (*argument)
        *at++ = argument;
    *at++ = script;
    memcpy(at, given + 1, count * sizeof *argv);
    arguments[starter->program] = (long)interpreter;
    arguments[starter->argv] = (long)argv;
    return call_starter(starter, arguments);
}

static long start(const struct starter *starter, long arguments[ARGUMENT_COUNT])
{
    char found[PATH_MAX];
    const char *name = (const char *)arguments[starter->program];
    if (starter->searches && name && *name && !strchr(name, '/') && has_redirected_path_entry())
        arguments[starter->program] = (long)(name = search_path(name, found));
    long result = call_starter(starter, arguments);
    int code = starter->returns_error ? (int)result : errno;
    return (code == ENOENT || code == EACCES) && name && strchr(name, '/')
               ? start_interpreter(starter, arguments, result)
               : result;
}

#define STARTER(name, ...)                                                                         \
    WRAPPER(name)                                                                                  \
    {                                                                                              \
        return start(&(struct starter){NEXT(name), __VA_ARGS__}, ARGUMENTS);                       \
    }

STARTER(execv, .argv = 1)
STARTER(execve, .argv = 1)
STARTER(execvp, .argv = 1, .searches = true)
STARTER(execvpe, .argv = 1, .searches = true)
STARTER(posix_spawn, .program = 1, .argv = 4, .returns_error = true)
STARTER(posix_spawnp, .program = 1, .argv = 4, .searches = true, .returns_error = true)

static int start_list(const struct starter *starter, const char *program, va_list list,
                      bool has_environment)
{
    size_t count = 1;
    va_list copy;
    va_copy(copy, list);
    while (va_arg(copy, char *))
        count++;
    va_end(copy);
    char **argv = alloca(count * sizeof *argv);
    for (size_t i = 0; i < count; i++)
        argv[i] = va_arg(list, char *);
    char **environment = has_environment ? va_arg(list, char **) : environ;
    return (int)start(starter,
                      (long[ARGUMENT_COUNT]){(long)program, (long)argv, (long)environment});
}

#define LIST_STARTER(name, next, does_search, has_environment)                                     \
    EXPORTED int name(const char *program, ...);                                                   \
    int name(const char *program, ...)                                                             \
    {                                                                                              \
        va_list list;                                                                              \
        va_start(list, program);                                                                   \
        int result =                                                                               \
            start_list(&(struct starter){NEXT(next), .argv = 1, .searches = (does_search)},        \
                       program, list, has_environment);                                            \
        va_end(list);                                                                              \
        return result;                                                                             \
    }

LIST_STARTER(execl, execve, false, false)
LIST_STARTER(execle, execve, false, true)
LIST_STARTER(execlp, execvp, true, false)

static __attribute__((noinline)) long open_library(any_function *next, const char *path, int flags)
{
    return call_redirected(next, PATH_AT(0), (long[ARGUMENT_COUNT]){(long)path, flags});
}

/* The loader takes the search path from whoever calls it, so this has to be a tail call. */
EXPORTED long dlopen(const char *path, int flags);

long dlopen(const char *path, int flags)
{
    any_function *next = NEXT(dlopen);
    return is_redirected(path) ? open_library(next, path, flags) : next((long)path, flags);
}

/* AddressSanitizer refuses to start unless it is the first library, which it need not be here. */
EXPORTED const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
