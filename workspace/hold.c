#include "workspace/hold.h"

#include "base/io.h"
#include "base/text.h"

#include <fcntl.h>
#include <strings.h>

/* Case is ignored throughout, because the workdir's file system may ignore it too. */
static bool is_named(const struct pair *pair, const char *name)
{
    return strcasecmp(pair->name, name) == 0;
}

/* Either side counts: applying only some paths can leave any mixture of the two. */
static bool either_has(int one, int other, const char *name)
{
    struct node node;
    return (node_read(one, name, &node) == 0 && node.mode) ||
           (node_read(other, name, &node) == 0 && node.mode);
}

/* Git's own test, by which it also finds a bare repository of any name. */
static bool looks_like_git(int one, int other)
{
    return either_has(one, other, "HEAD") &&
           (either_has(one, other, "commondir") ||
            (either_has(one, other, "objects") && either_has(one, other, "refs")));
}

static bool has_something_to_run(int directory)
{
    struct node hooks;
    if (either_has(directory, -1, "config") || either_has(directory, -1, "commondir") ||
        node_read(directory, "hooks", &hooks) < 0 || S_ISLNK(hooks.mode))
        return true;
    if (!S_ISDIR(hooks.mode))
        return false;
    AUTO_STRLIST struct strlist names = {0};
    AUTO_CLOSE int fd = tree_open(directory, "hooks", O_PATH | O_DIRECTORY);
    if (fd < 0 || tree_list(fd, &names) < 0)
        return true;
    STRLIST_EACH (name, &names)
        if (!ends_with(name, ".sample"))
            return true;
    return false;
}

static bool is_top(enum git_place place)
{
    return place == PLACE_GIT_TOP || place == PLACE_GIT_PRIMED;
}

enum git_place hold_place(const struct pair *pair, enum git_place around)
{
    if (around == PLACE_HOOKS || (is_top(around) && is_named(pair, "hooks")))
        return PLACE_HOOKS;
    if (is_named(pair, ".git") || looks_like_git(pair->real, -1))
        return PLACE_GIT_TOP;
    if (looks_like_git(pair->real, pair->upper))
        return has_something_to_run(pair->real) ? PLACE_GIT_PRIMED : PLACE_GIT_TOP;
    return around == PLACE_ORDINARY ? PLACE_ORDINARY : PLACE_GIT_INSIDE;
}

static bool is_hook(const struct pair *pair, enum git_place around)
{
    if (around != PLACE_HOOKS && !(is_top(around) && is_named(pair, "hooks")))
        return false;
    if (S_ISDIR(pair->new.mode))
        return pair->old.mode != 0;
    return !ends_with(pair->name, ".sample") || S_ISDIR(pair->old.mode);
}

const char *hold_reason(const struct pair *pair, enum git_place around)
{
    if (is_hook(pair, around))
        return "git would run this hook";
    if (is_top(around) && (is_named(pair, "config") || is_named(pair, "config.worktree")))
        return "git's config can name programs to run";
    if (is_top(around) && is_named(pair, "commondir"))
        return "it points git at other hooks and config";
    if (!pair->new.mode)
        return NULL;
    if ((is_named(pair, ".git") && !S_ISDIR(pair->new.mode)) ||
        (around != PLACE_ORDINARY && S_ISLNK(pair->new.mode)))
        return "it points git at other hooks and config";
    if (around != PLACE_ORDINARY && is_named(pair, "git-rebase-todo"))
        return "git would run this list of commands";
    if (around == PLACE_GIT_PRIMED &&
        (is_named(pair, "HEAD") || is_named(pair, "objects") || is_named(pair, "refs")))
        return "it makes git heed the config or hooks beside it";
    return NULL;
}
