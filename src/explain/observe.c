#include "explain/observe.h"

#include "confine/programs.h"
#include "explain/hint.h"
#include "explain/learn.h"
#include "notify/call.h"
#include "plan/known_tools.h"
#include "preload/preload.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_INTERPRETERS 4
/* One more than the supervisor takes, so that it can tell that the list is not whole. */
#define MAX_USES (LEARN_MAX_USES + 1)

/* Runtimes look at these as a matter of course, and do without. */
static const char *const routine_places[] = {
    "/sys/devices/system", "/sys/fs/cgroup", "/sys/fs/selinux", "/sys/kernel/mm",
    "/run/systemd",        "/var/run/nscd",  "/run/nscd",       "/var/lib/sss"};

struct file_access {
    const struct notifier *notifier;
    const char *path;
    char *parent;
    enum intent intent;
    bool exists;
    struct stat status;
    const struct mount *mount; /* NULL where nothing is granted */
};

static bool may_create(enum intent intent)
{
    return intent >= INTENT_WRITE && intent != INTENT_REMOVE;
}

static int compare_texts(const void *one, const void *other)
{
    return strcmp(one, other);
}

void observe_use(const struct notifier *notifier, const char *key, const char *value)
{
    static void *seen; /* a keeper has one job */
    static size_t count;
    AUTO_FREE char *use = notifier->plan->policy.learns ? format_string("%s=%s", key, value) : NULL;
    if (!use || count == MAX_USES || tfind(use, &seen, compare_texts))
        return;
    count++;
    (void)tsearch(TAKE(use), &seen, compare_texts);
    notifier->denied(notifier->owner, OBSERVED_USE, key, value);
}

/* A file stands for its directory, so that the list stays short. */
static void note_use(const struct file_access *seen)
{
    const struct notifier *notifier = seen->notifier;
    if (!notifier->plan->policy.learns || !seen->mount || seen->mount->kind != MOUNT_BIND ||
        seen->mount->is_cache || seen->mount->is_mirrored)
        return;
    bool writes = seen->intent >= INTENT_CHANGE,
         is_top = strcmp(seen->path, seen->mount->dest) == 0;
    if (writes && !seen->mount->writable)
        return;
    if (seen->exists && S_ISDIR(seen->status.st_mode) && seen->intent < INTENT_MAKE)
        observe_use(notifier,
                    writes                        ? "rw"
                    : seen->intent == INTENT_LOOK ? "look"
                                                  : "ro",
                    seen->path);
    else if (writes && (!seen->exists || seen->intent >= INTENT_ENTRY) && !is_top)
        observe_use(notifier, access(seen->parent, F_OK) == 0 ? "rw" : "look", seen->parent);
    else if (seen->exists)
        observe_use(notifier, writes ? "rw" : "ro",
                    is_top || is_too_broad(notifier->plan, seen->parent) ? seen->path
                                                                         : seen->parent);
}

static void report(const struct file_access *seen, int kind, const char *advice, const char *path)
{
    AUTO_FREE char *hint = path ? hint_with_path(advice, path) : copy_string(advice);
    seen->notifier->denied(seen->notifier->owner, kind, seen->path, hint);
}

static char *on_host(const struct mount *mount, const char *path)
{
    return format_string("%s%s", mount->source, path + strlen(mount->dest));
}

static void explain_hidden(const struct file_access *seen)
{
    bool is_top = strcmp(seen->path, seen->mount->dest) == 0;
    int kind = is_top || seen->intent >= INTENT_WRITE ? DENIAL_FILE : SUSPECTED_READ;
    if (is_top &&
        (seen->intent == INTENT_LOOK || (seen->mount->is_mask && seen->intent < INTENT_WRITE)))
        return;
    if (seen->mount->origin == ORIGIN_POLICY)
        report(seen, kind, seen->mount->is_mask ? "remove --mask " : "remove --hide ",
               seen->mount->dest);
    else
        report(seen, kind, "hidden because it may hold secrets; to show it anyway: --ro ",
               seen->mount->dest);
}

static void explain_read_only(const struct file_access *seen)
{
    bool needs_parent = !seen->exists || seen->intent >= INTENT_ENTRY;
    if (!seen->exists && (!may_create(seen->intent) || access(seen->parent, F_OK) < 0))
        return;
    bool is_top = strcmp(seen->path, seen->mount->dest) == 0;
    AUTO_FREE char *grant =
        on_host(seen->mount, needs_parent && !is_top ? seen->parent : seen->path);
    enum origin origin = seen->mount->origin;
    bool is_relied_on =
        origin == ORIGIN_TOOLCHAIN ||
        (origin != ORIGIN_WORKDIR && host_relies_on(grant, seen->notifier->plan->host.home));
    AUTO_FREE char *hint =
        origin == ORIGIN_GUARD
            ? copy_string("stays read-only: the host would run what is written here")
            : hint_to_write(grant, is_relied_on);
    report(seen, DENIAL_FILE, hint, NULL);
}

static void explain_program(const struct file_access *seen)
{
    static struct strlist allowed, denied;
    static bool is_known;
    const struct plan *plan = seen->notifier->plan;
    struct error ignored; /* init has made the same lists, or there would be no keeper */
    if (!is_known && programs_allowed(plan, &allowed, &ignored) == 0)
        programs_denied(plan, &denied);
    is_known = true;
    if (path_is_within_any(seen->path, &denied))
        report(seen, DENIAL_EXEC, "remove it from --deny-exec", NULL);
    else if (plan->policy.allow_exec_given && !path_is_within_any(seen->path, &allowed))
        report(seen, DENIAL_EXEC, "--allow-exec ", seen->path);
}

static bool is_routine(const struct file_access *seen)
{
    const char *home = seen->notifier->plan->host.home;
    for (size_t i = 0; i < COUNT_OF(routine_places); i++)
        if (path_is_within(seen->path, routine_places[i]))
            return true;
    if (strcmp(seen->path, "/run") == 0) /* on the way to /run/systemd */
        return true;
    /* The sandbox has a cache of its own. */
    return (home && path_is_within(seen->path, home) &&
            path_is_within(seen->path + strlen(home), "/.cache")) ||
           (seen->intent >= INTENT_CHANGE && strstr(seen->path, "/__pycache__"));
}

static bool is_in_credential_store(const struct plan *plan, const char *path)
{
    AUTO_STRLIST struct strlist stores = {0};
    known_tools_locate(&plan->host, TOOL_COLUMN(credentials), &stores);
    return path_is_within_any(path, &stores);
}

/* Where nothing of the host's is granted. */
static void explain_absent(const struct file_access *seen)
{
    static const int suspicions[] = {
        [INTENT_LOOK] = SUSPECTED_READ,   [INTENT_READ] = SUSPECTED_READ,
        [INTENT_RUN] = SUSPECTED_RUN,     [INTENT_CHANGE] = SUSPECTED_CHANGE,
        [INTENT_WRITE] = SUSPECTED_WRITE, [INTENT_MAKE] = SUSPECTED_ENTRY,
        [INTENT_ENTRY] = SUSPECTED_ENTRY, [INTENT_REMOVE] = SUSPECTED_REMOVAL};
    bool has_mounts = plan_has_namespaces(seen->notifier->plan);
    bool writes = seen->intent >= INTENT_CHANGE;
    bool works =
        has_mounts ? seen->exists && (seen->mount || !writes) : seen->intent == INTENT_LOOK;
    if (seen->mount && seen->intent >= INTENT_WRITE && access(seen->parent, F_OK) == 0)
        works = true;
    if (works)
        return;
    /* Not a bare flag, which a caller might follow without a thought. */
    bool is_secret = is_in_credential_store(seen->notifier->plan, seen->path);
    report(seen, suspicions[seen->intent],
           is_secret ? "not shared, and may hold secrets: grant it only if you trust the command"
                     : "",
           NULL);
}

static void explain(const struct file_access *seen)
{
    const struct mount *mount = seen->mount;
    if (is_routine(seen))
        return;
    if (seen->intent == INTENT_RUN && seen->exists && S_ISREG(seen->status.st_mode))
        explain_program(seen);
    if (!mount || mount->kind == MOUNT_SCRATCH)
        explain_absent(seen);
    else if (mount->kind == MOUNT_HIDE)
        explain_hidden(seen);
    else if (mount->kind == MOUNT_BIND && seen->intent >= INTENT_CHANGE && !mount->writable &&
             !mount->is_cache)
        explain_read_only(seen);
    /* A root caller's sandbox is no longer root to the host's files. */
    else if (mount->kind == MOUNT_BIND && seen->intent == INTENT_READ && seen->exists &&
             !(seen->status.st_mode & S_IROTH) && access(seen->path, R_OK) < 0)
        report(seen, SUSPECTED_READ, "", NULL);
}

static bool is_above_grant(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->mount_count; i++)
        if (plan->mounts[i].kind == MOUNT_BIND && path_is_within(plan->mounts[i].dest, path))
            return true;
    return false;
}

/* Without mounts, the private directory stands for the home and for /tmp. */
static void examine_on_host(const struct notifier *notifier, const char *path, enum intent intent)
{
    AUTO_FREE char *real = notifier_home_path(notifier, path)
                               ?: preload_temporary_path(notifier->private_directory, path);
    if (!real || is_above_grant(notifier->plan, real))
        return;
    AUTO_FREE char *parent = path_parent(real);
    const struct mount *mount = plan_mount_at(notifier->plan, real);
    if (!mount || mount->kind == MOUNT_SCRATCH)
        explain(&(struct file_access){notifier, real, parent, .intent = intent});
}

static void examine(const struct notifier *notifier, const char *path, enum intent intent)
{
    static const struct mount private_directory = {.kind = MOUNT_SCRATCH, .writable = true};
    AUTO_FREE char *parent = path_parent(path);
    struct file_access seen = {notifier, path, parent, intent,
                               .mount = plan_mount_at(notifier->plan, path)};
    seen.exists = lstat(path, &seen.status) == 0;
    if (notifier_is_private(notifier, path))
        seen.mount = &private_directory;
    else if (notifier->private_directory && seen.mount && seen.mount->kind == MOUNT_SCRATCH)
        seen.mount = NULL;
    if (intent == INTENT_MAKE && seen.exists)
        seen.intent = INTENT_LOOK;
    note_use(&seen);
    if (seen.mount != &private_directory)
        explain(&seen);
    else if (intent == INTENT_RUN && seen.exists)
        explain_program(&seen);
    else if (intent <= INTENT_READ && !seen.exists)
        examine_on_host(notifier, path, INTENT_READ);
    else if (may_create(intent) && access(parent, F_OK) < 0)
        examine_on_host(notifier, path, intent);
}

static bool examine_link(const void *context, const char *link)
{
    const struct notifier *notifier = context;
    if (path_is_within(link, "/proc"))
        return false;
    if (notifier->plan->policy.learns)
        examine(notifier, link, INTENT_LOOK);
    return true;
}

/* NULL for /proc, which looks different to the command. */
static char *follow_links(const struct notifier *notifier, const char *path, bool follows_last)
{
    AUTO_FREE char *real = path_follow(path, follows_last, examine_link, notifier);
    return real && !path_is_within(real, "/proc") && strlen(real) < PATH_MAX ? TAKE(real) : NULL;
}

/* The kernel opens a script's interpreter with no call of its own. */
static char *interpreter_of(const char *program)
{
    char line[256] = "";
    struct stat status;
    if (stat(program, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_CLOSE int fd = open(program, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || !starts_with(line, "#!"))
        return NULL;
    const char *name = line + 2 + strspn(line + 2, " \t");
    return name[0] == '/' ? copy_bytes(name, strcspn(name, " \t\n")) : NULL;
}

char *observe_path(const struct notifier *notifier, const char *path, enum intent intent,
                   bool follows_last)
{
    char *real = follow_links(notifier, path, follows_last);
    AUTO_FREE char *current = copy_string(real);
    for (int depth = 0; current && depth <= MAX_INTERPRETERS; depth++) {
        examine(notifier, current, intent);
        AUTO_FREE char *interpreter = intent == INTENT_RUN ? interpreter_of(current) : NULL;
        free(current);
        current = interpreter ? follow_links(notifier, interpreter, true) : NULL;
    }
    return real;
}

void observe_command(const struct notifier *notifier, const char *directory, const char *name,
                     const char *search_path)
{
    AUTO_STRLIST struct strlist places = {0};
    strlist_split(&places, strchr(name, '/') || !search_path ? "." : search_path, ":");
    STRLIST_EACH (place, &places) {
        AUTO_FREE char *path =
            format_string("%s/%s/%s", *name == '/' || *place == '/' ? "" : directory,
                          *name == '/' ? "" : place, name);
        AUTO_FREE char *real = observe_path(notifier, path, INTENT_RUN, true);
        if (real && access(real, F_OK) == 0)
            return;
    }
}
