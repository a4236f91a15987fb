/* Tells which of the paths that a command missed are a tool's own. */
#pragma once

#include "plan/known_tools.h"

enum tool_path {
    TOOL_PATH_NONE,
    TOOL_PATH_ABOVE, /* a directory on the way to a cache */
    TOOL_PATH_STATE, /* something that the tool makes again by itself */
    TOOL_PATH_SETTINGS,
    TOOL_PATH_CACHE,
};

/* All zeroes until the first use, since most runs never need it. */
struct tool_paths {
    bool is_known;
    struct host host;
    struct strlist caches, settings;
};

/* For a cache, *cache receives its top, which `paths` owns. */
enum tool_path tool_path_kind(struct tool_paths *paths, const char *path, const char **cache);
/* Adds those of the tool's caches in which the host has something. */
void tool_filled_caches(struct tool_paths *paths, const struct known_tool *tool,
                        struct strlist *caches);
void tool_paths_free(struct tool_paths *paths);
