#include "explain/tool_paths.h"

#include "explain/ordinary_files.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"

#include <fcntl.h>
#include <string.h>

static void find_paths(struct tool_paths *paths)
{
    if (paths->is_known)
        return;
    paths->is_known = true;
    host_describe(&paths->host);
    known_tools_locate(&paths->host, TOOL_COLUMN(caches), &paths->caches);
    known_tools_locate(&paths->host, TOOL_COLUMN(settings.files), &paths->settings);
    STRLIST_EACH (cache, &paths->caches)
        cache[strcspn(cache, "?")] = '\0';
}

static bool is_state(const char *relative)
{
    for (const char *end = relative; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *start = copy_bytes(relative, (size_t)(end - relative));
        if (is_ordinary_in_home(start))
            return true;
    }
    return false;
}

enum tool_path tool_path_kind(struct tool_paths *paths, const char *path, const char **cache)
{
    find_paths(paths);
    const char *home = paths->host.home;
    bool is_in_home = home && path_is_within(path, home) && strcmp(path, home) != 0;
    bool is_above = false;
    if (strlist_has(&paths->settings, path))
        return TOOL_PATH_SETTINGS;
    STRLIST_EACH (top, &paths->caches) {
        *cache = top;
        if (path_is_within(path, top) && !(home && path_is_within(home, top)))
            return TOOL_PATH_CACHE;
        is_above = is_above || (is_in_home && path_is_within(top, path));
    }
    if (is_above)
        return TOOL_PATH_ABOVE;
    return is_in_home && is_state(path + strlen(home) + 1) ? TOOL_PATH_STATE : TOOL_PATH_NONE;
}

void tool_filled_caches(struct tool_paths *paths, const struct known_tool *tool,
                        struct strlist *caches)
{
    find_paths(paths);
    AUTO_STRLIST struct strlist locations = {0}, names = {0};
    strlist_split(&locations, tool->caches ?: "", " ?");
    /* A tool with a place of its own, such as Go, keeps its packages there. */
    if (tool->xdg_caches && !strchr(tool->caches ?: "", '~'))
        strlist_split(&names, tool->xdg_caches, " ");
    STRLIST_EACH (name, &names)
        strlist_printf(&locations, "$XDG_CACHE_HOME/%s|~/.cache/%s", name, name);
    STRLIST_EACH (location, &locations) {
        AUTO_FREE char *path = location_path(&paths->host, location, NULL);
        AUTO_CLOSEDIR DIR *directory = path ? open_directory(AT_FDCWD, path) : NULL;
        if (directory && next_entry(directory))
            strlist_add_once(caches, path);
    }
}

void tool_paths_free(struct tool_paths *paths)
{
    host_free(&paths->host);
    strlist_free(&paths->caches);
    strlist_free(&paths->settings);
}
