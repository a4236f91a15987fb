/* Recognizes home directories other than $HOME.
 *
 * A command that starts in /mnt/c/Users/me, or in /home/me while HOME points elsewhere, would get
 * all of it, with its keys. No database knows the homes on a mounted disk, and asking a name
 * service is slow. So a home is known by its place, directly in a /home or /Users at the top of a
 * disk, or else by what it holds. Containers keep projects in /home/app, and a checkout of dot
 * files has an .ssh, so the marks of a project count against both.
 *
 * References: hier(7).
 * Tests: tests/homes.bats */
#include "plan/plan_private.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#define MAX_DEPTH 5

static const char disks[] =
    "/ /mnt/* /var/mnt/* /media/* /media/*/* /run/media/*/* /Volumes/* /cygdrive/* "
    "/mnt/host/* /mnt/wsl/* /host /run/host";
static const char above_disks[] = "/mnt /var/mnt /media /run/media /run/media/* /Volumes /cygdrive";
static const char home_marks[] = ".ssh .bash_history NTUSER.DAT";
static const char more_home_marks[] = ".bashrc .profile .zshrc .zsh_history .gnupg .aws AppData";
static const char private_marks[] = ".ssh/id_ed25519 .ssh/id_rsa .ssh/id_ecdsa NTUSER.DAT";
static const char project_marks[] = ".git .hg package.json pyproject.toml requirements.txt go.mod "
                                    "Cargo.toml pom.xml Gemfile Makefile CMakeLists.txt Dockerfile";

static bool matches_any(const char *path, const char *patterns)
{
    AUTO_STRLIST struct strlist list = {0};
    strlist_split(&list, patterns, " ");
    STRLIST_EACH (pattern, &list)
        if (fnmatch(pattern, path, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static bool has_any(const char *directory, const char *names)
{
    AUTO_STRLIST struct strlist list = {0};
    strlist_split(&list, names, " ");
    STRLIST_EACH (name, &list) {
        AUTO_FREE char *path = path_join(directory, name);
        struct stat status;
        if (lstat(path, &status) == 0)
            return true;
    }
    return false;
}

static bool is_named_for_homes(const char *directory)
{
    return is_among(path_name(directory), "home homes Users users");
}

static bool is_place_for_homes(const char *directory)
{
    if (!is_named_for_homes(directory))
        return false;
    AUTO_FREE char *parent = path_parent(directory);
    if (is_among(path_name(parent), "var usr export") &&
        strcmp(path_name(directory), "home") == 0) {
        AUTO_FREE char *disk = path_parent(parent);
        return matches_any(disk, disks);
    }
    return matches_any(parent, disks);
}

bool is_home_by_place(const char *directory)
{
    AUTO_FREE char *parent = path_parent(directory);
    return is_place_for_homes(directory) ||
           (is_place_for_homes(parent) &&
            (!has_any(directory, project_marks) || has_any(directory, home_marks) ||
             has_any(directory, more_home_marks)));
}

/* A command with a writable home could give it a project's marks, but not take its keys away. */
static bool is_home(const char *directory, bool trusts_marks)
{
    AUTO_FREE char *parent = path_parent(directory);
    if (is_place_for_homes(parent))
        return is_home_by_place(directory);
    if (!has_any(directory, home_marks) &&
        !(is_named_for_homes(parent) && has_any(directory, more_home_marks)))
        return false;
    return !has_any(directory, project_marks) ||
           (!trusts_marks && has_any(directory, private_marks));
}

static void search(struct home_search *found, const char *directory, int depth);

static void search_entries(struct home_search *found, const char *path, int depth)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, path);
    for (struct dirent *entry; directory && (entry = next_entry(directory));) {
        if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
            continue;
        if (++found->visited > MAX_HOME_CANDIDATES || (found->wants_one && found->homes.count))
            return;
        AUTO_FREE char *child = path_join(path, entry->d_name);
        search(found, child, depth + 1);
    }
}

static void search(struct home_search *found, const char *directory, int depth)
{
    static const char *const places[] = {"home", "Users"};
    AUTO_FREE char *parent = path_parent(directory);
    bool is_a_home = is_home(directory, found->wants_one);
    if (is_a_home)
        strlist_add_once(&found->homes, directory);
    /* The members of a domain live in /home/DOMAIN/USER. */
    bool may_be_domain = is_a_home && is_place_for_homes(parent) && !found->wants_one &&
                         !has_any(directory, home_marks) && !has_any(directory, more_home_marks);
    if (depth >= MAX_DEPTH || (is_a_home && !may_be_domain))
        return;
    if (may_be_domain || is_named_for_homes(directory) || matches_any(directory, disks) ||
        matches_any(directory, above_disks)) {
        search_entries(found, directory, depth);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *child = path_join(directory, places[i]);
        search_entries(found, child, depth + 1);
    }
}

void homes_find(struct home_search *found, const char *directory)
{
    search(found, directory, 0);
}

char *home_above(const char *path)
{
    const char *dot = strstr(path, "/.");
    AUTO_FREE char *home = dot && dot > path ? copy_bytes(path, (size_t)(dot - path)) : NULL;
    return home && is_home(home, false) ? TAKE(home) : NULL;
}

bool is_or_holds_home(const char *directory)
{
    if (has_any(directory, ".git"))
        return is_home_by_place(directory);
    AUTO_FREE char *home = home_above(directory);
    if (home && is_among(directory + strlen(home) + 1, PRIVATE_PARTS_OF_HOME))
        return true;
    struct home_search found = {.wants_one = true};
    search(&found, directory, 0);
    bool has_home = found.homes.count;
    strlist_free(&found.homes);
    return has_home;
}
