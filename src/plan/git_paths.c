/* Lets `git commit` work in a writable checkout, while the hooks and config that git would later
 * run on the host stay as they are. It decides which checkouts to search, and puts what
 * plan/git_sources.c finds in them on the list of protected paths.
 *
 * Tests: tests/git.bats, tests/git-checkouts.bats, tests/git-property.bats */
#include "plan/checkout.h"
#include "plan/git_sources.h"
#include "plan/plan_private.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *const reasons[] = {
    [GIT_CONFIG] = "git's config can name programs to run",
    [GIT_HOOKS] = "git runs hooks from here",
    [GIT_OWN_HOOKS] = "git runs hooks from here",
    [GIT_HOOK_FILE] = "git runs it as a hook",
    [GIT_POINTER] = "it tells git where its hooks and config are",
    [GIT_UNEXPECTED] = "it would point git at other hooks and config",
    [GIT_UNREADABLE] = "it cannot be searched for git's hooks and config",
};

static bool is_shared(const struct plan *plan, const char *path, bool for_writing)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *grant = &plan->mounts[i];
        if (grant->kind == MOUNT_BIND && (grant->writable || !for_writing) &&
            path_is_within(path, grant->source))
            return true;
    }
    return false;
}

/* A command may have written the record, so the host's own file has to confirm it. */
static bool points_back(const char *file, const char *git)
{
    AUTO_FREE char *target = ends_with(file, "/.git") ? git_pointer_target(file, "gitdir: ") : NULL;
    return target && strcmp(target, git) == 0;
}

/* A worktree that is not shared looks deleted from inside, so `git worktree prune` would remove its
 * index and HEAD. An empty file in place of its .git prevents that, and is no use as a checkout.
 * Where none can be put, its whole git directory is protected, which makes `git gc` fail. */
static void protect_unshared_worktree(struct plan *plan, const char *gitdir_file)
{
    AUTO_FREE char *git = path_parent(gitdir_file), *named = git_pointer_target(gitdir_file, "");
    AUTO_FREE char *real = named ? realpath(named, NULL) : NULL;
    /* One that is gone looks the same outside, and Landlock hides no file from lstat(). */
    if (!named || (!real && errno == ENOENT) || !plan_has_namespaces(plan) ||
        is_shared(plan, real ?: named, false))
        return;
    const struct mount *outer = plan_mount_at(plan, named);
    if (outer && outer->kind == MOUNT_TEXT) /* found twice */
        return;
    if ((!outer || outer->kind == MOUNT_SCRATCH) && real && strcmp(real, named) == 0 &&
        points_back(real, git))
        mounts_add(plan, MOUNT_TEXT, ORIGIN_SYSTEM, "", real);
    else
        plan_protect(plan, git, HOST_MAY_CREATE, "it belongs to a worktree that is not shared");
}

/* A command can close a directory with chmod so that the next run cannot search it, and then open
 * it again in that run. So it is protected as a whole. */
static void protect_closed(struct plan *plan, const char *path)
{
    AUTO_FREE char *closed = copy_string(path);
    struct stat status = {0};
    while (lstat(closed, &status) < 0 && strrchr(closed, '/') > closed)
        *strrchr(closed, '/') = '\0';
    if (status.st_uid != plan->host.uid || !is_shared(plan, closed, true))
        return;
    plan_protect(plan, closed, HOST_MAY_CREATE, reasons[GIT_UNREADABLE]);
    plan_warn_of_path(plan, closed, "is read-only until you open it with chmod u+rX",
                      "it cannot be searched, so git's hooks and config elsewhere that only it "
                      "leads to are not protected");
}

static void protect(struct plan *plan, const char *path, enum git_source source)
{
    struct protected_paths *paths = &plan->protected_paths;
    struct stat status;
    if ((source == GIT_CONFIG || source == GIT_HOOKS || source == GIT_HOOK_FILE) &&
        is_shared(plan, path, true) && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_nlink > 1)
        plan_warn_of_path(plan, path, "has another hard link, through which it can be changed",
                          reasons[source]);
    if (source == GIT_HOOK_FILE)
        return;
    size_t first = paths->count;
    plan_protect(plan, path, source == GIT_UNEXPECTED ? ONLY_COMMAND_CREATES : HOST_MAY_CREATE,
                 reasons[source]);
    for (size_t i = first; i < paths->count; i++) {
        paths->items[i].is_git_config = source == GIT_CONFIG || ends_with(path, "/config.worktree");
        if (source == GIT_UNEXPECTED && paths->items[i].mode && ends_with(path, "/commondir"))
            plan_warn_of_path(plan, path, "was not made by git: unless you made it, remove it",
                              reasons[source]);
    }
}

/* Where the command can write to a host path, or NULL. */
static char *writable_place(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *grant = &plan->mounts[i];
        if (grant->kind == MOUNT_BIND && grant->writable && path_is_within(path, grant->source) &&
            !plan_is_layered(plan, grant))
            return format_string("%s%s", grant->dest, path + strlen(grant->source));
    }
    return NULL;
}

static void on_checkout(void *owner, const char *checkout, const char *git)
{
    struct plan *plan = owner;
    AUTO_FREE char *top = writable_place(plan, checkout), *inside = writable_place(plan, git);
    if (!top || !inside)
        return;
    strlist_add_owned(&plan->git.indexes, path_join(inside, "index"));
    strlist_add(&plan->git.indexes, top);
}

static void on_unused_submodule(void *owner, const char *git)
{
    struct plan *plan = owner;
    char *place = writable_place(plan, git);
    if (place)
        strlist_add_owned(&plan->git.unused_submodules, place);
}

static void on_found(void *owner, const char *path, enum git_source source)
{
    struct plan *plan = owner;
    if (source == GIT_POINTER && ends_with(path, "/gitdir") && is_shared(plan, path, true))
        protect_unshared_worktree(plan, path);
    if (source != GIT_UNREADABLE)
        protect(plan, path, source);
    else if (errno == EACCES)
        protect_closed(plan, path);
    else
        plan_defer_error(plan, path);
}

static void on_key(void *owner, const char *key, const char *value)
{
    struct plan *plan = owner;
    if (plan->git.programs.count < GIT_SEARCH_STEPS && git_config_names_program(key, value))
        strlist_printf(&plan->git.programs, "%s=%s", key, value ?: "");
}

/* A linked worktree keeps its history outside. The file that says where could have been written by
 * a command, so that place is not shared unasked: the caller is told what to grant. */
static void name_missing_grant(struct plan *plan, const char *checkout)
{
    AUTO_FREE char *file = path_join(checkout, ".git"), *git = git_pointer_target(file, "gitdir: ");
    AUTO_FREE char *head = git ? path_join(git, "HEAD") : NULL;
    if (!git || is_shared(plan, git, true) || access(head, F_OK) < 0)
        return;
    char *worktrees = strstr(git, "/worktrees/");
    if (worktrees)
        *worktrees = '\0';
    AUTO_BUFFER struct buffer word = {0};
    text_add_shell_word(&word, git);
    strlist_printf(&plan->warnings,
                   "this checkout's git directory is not shared (for git to work, add --rw %s)",
                   word.data);
}

/* A checkout above a grant can keep its hooks, its config or a submodule in there. */
static void search_upwards(struct git_search *search, const char *directory)
{
    git_search_checkout(search, directory);
    git_search_bare(search, directory);
    AUTO_FREE char *parent = path_parent(directory);
    if (directory[1])
        search_upwards(search, parent);
}

/* In a layer the hooks and config may change, since --apply holds them back. */
static void list_writable_directories(const struct plan *plan, struct strlist *directories)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *grant = &plan->mounts[i];
        if (grant->kind == MOUNT_BIND && grant->writable && S_ISDIR(grant->mode) &&
            !plan_is_layered(plan, grant))
            strlist_add_once(directories, grant->source);
    }
}

static void protect_checkouts(struct plan *plan)
{
    AUTO_STRLIST struct strlist grants = {0};
    AUTO_GIT_SEARCH struct git_search search = {.found = on_found,
                                                .found_key = on_key,
                                                .found_checkout = on_checkout,
                                                .found_unused_submodule = on_unused_submodule,
                                                .owner = plan,
                                                .home = plan->host.home,
                                                .environment = &plan->host.environment};
    list_writable_directories(plan, &grants);
    /* The checkouts that the caller named go first, so that no other can use up the limits. */
    if (grants.count && plan->workdir && !strlist_has(&grants, plan->workdir))
        search_upwards(&search, plan->workdir);
    STRLIST_EACH (grant, &grants) {
        search_upwards(&search, grant);
        name_missing_grant(plan, grant);
    }
    STRLIST_EACH (grant, &grants)
        git_scan(plan, &search, grant);
    git_search_finish(&search);
    strlist_sort(&plan->git.programs);
    plan->is_search_incomplete |= search.is_incomplete;
    if (search.is_incomplete)
        strlist_add(&plan->warnings,
                    "there are too many git repositories, or their config is too large, to search "
                    "them all: the hooks and config of some are not protected (share less)");
}

void plan_git(struct plan *plan)
{
    if (plan->choice.backend == BACKEND_NONE)
        return;
    protect_checkouts(plan);
}
