/* What sbxrun knows about developers' tools. See the table in known_tools.c. */
#pragma once

#include "plan/host.h"
#include "settings/settings_filter.h"

#include <stddef.h>

/* The settings that the dev preset passes on. */
struct tool_settings {
    const char *programs; /* a command that names one of these gets the warnings */
    enum settings_format format;
    const char *files;           /* locations */
    const char *above;           /* files that the tool also reads in parent directories */
    const char *prefix;          /* of the variables that set keys; NULL if there are none */
    bool keys_have_prefix;       /* the keys are the variables' whole names */
    bool are_for_speed;          /* the tool makes the same without them */
    const char *keys;            /* the harmless ones: see settings_filter.h */
    const char *public_registry; /* words by which its default registry's name is recognized */
};

/* What the mirror of a cache needs to know: see plan/cache_mirrors.c. */
struct tool_mirror {
    const char *used_with; /* it is filled for projects with one of these files; NULL is for all */
    const char *derived;   /* patterns for directories that the tool makes again from the rest */
    const char *setting;   /* NAME=VALUE, for a tool that must not take a symlink for its file */
    /* HOME is another path in each run. A tool that would then build again gets this variable. */
    const char *variable, *location;
};

/* Each column is a list of words with spaces between them, or NULL.
 *
 * A location is a word such as `$GOMODCACHE|$GOPATH/pkg/mod|~/go/pkg/mod`. It stands for the first
 * of its alternatives whose variable holds an absolute path. */
struct known_tool {
    const char *name;
    const char *marker;      /* a file by which an installation is recognized */
    const char *parts;       /* what such an installation needs besides bin, lib and the like */
    const char *variables;   /* harmless, so passed on with the common environment */
    const char *credentials; /* locations that are hidden unless a grant names them */

    /* Locations that the dev preset treats as --cache does. One that ends in `?` counts only if the
     * host has it. */
    const char *caches;
    const char *xdg_caches;     /* the parts of $XDG_CACHE_HOME that show the host's content */
    const char *cache_settings; /* NAME=VALUE, set along with the caches */
    const char *cache_variable; /* set to the cache's path, if the host has that cache */
    const char *cache_index;    /* the location of a file that lists all that is in its cache */
    const char *cache_misses;   /* its errors for what is not in its cache, with `|` between */
    struct tool_mirror mirror;
    /* Without mounts, this variable names `real_home` in the caller's home, for a tool that has to
     * find it at the same path as outside. The preloaded library leads it on from there. */
    const char *home_variable, *real_home;

    /* NAME=VALUE, set where the workdir has `project_file` and the network is not the host's. It
     * keeps the tool from looking for its own updates, which would only add a denial. */
    const char *offline_setting, *project_file;

    bool is_one_piece;       /* its programs need the whole installation, which hints then name */
    const char *withheld;    /* entries to leave out of a part that is written as `etc/` */
    const char *local_parts; /* what it keeps in ~/.local, if ~/.local/bin is on PATH */

    /* A tool is in use if its marker is found, or if PATH leads into its home. */
    const char *home;             /* the location of its own directory */
    const char *home_parts;       /* what it then needs from there */
    const char *needs;            /* other locations that it then needs */
    const char *variables_in_use; /* patterns for variables that are then passed on too */
    const char *version_files;    /* files that choose a version from a parent directory */
    const char *global_versions;  /* locations of files that choose one everywhere */
    const char *version_keys;     /* what to copy if such a file is TOML: see version_filter.h */

    struct tool_settings settings;
};

extern const struct known_tool known_tools[];

#define KNOWN_TOOL_EACH(item)                                                                      \
    for (const struct known_tool *(item) = known_tools; (item)->name; (item)++)
#define TOOL_COLUMN(column) offsetof(struct known_tool, column)

/* Whether any tool has `word` in the column. */
bool known_tools_have(size_t column, const char *word);
/* Adds the path of every location in the column. The paths need not exist. */
void known_tools_locate(const struct host *host, size_t column, struct strlist *paths);
/* The normalized path of one location, or NULL. Unless `variable` is NULL, it receives the name of
 * the variable that decided, or NULL. Free both. */
char *location_path(const struct host *host, const char *location, char **variable);
