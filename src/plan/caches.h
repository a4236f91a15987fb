/* The caches of a plan, and where their stores lie. See docs/dev.md. */
#pragma once

#include "plan/host.h"

#define CACHES_NOT_KEPT "the host's caches are not shared, and nothing cached is kept: "

/* What stands in for a cache without mounts. */
struct mirror {
    char *path;                    /* of the cache, as its tool knows it */
    char *source;                  /* the host's content, or NULL if none is shown */
    char *link;                    /* the place in the home that leads to the mirror, or NULL */
    const struct known_tool *tool; /* or NULL */
    bool is_used;                  /* as far as the project's files tell */
};

/* The directory of a store that holds them. */
#define CACHE_MIRRORS "mirrors"

/* Each cache is an entry of the plan's mounts. One overlay serves all those beneath its base. */
struct cache_plan {
    char *project;        /* the top of the checkout; NULL if there are no caches */
    char *store;          /* the project's directory in cache_stores_path(); it may not exist yet */
    struct strlist bases; /* directories of the host, which need not exist */
    struct strlist absent;  /* the caches that the host lacks */
    struct strlist omitted; /* secrets that the overlays must leave out, sorted */
    struct strlist indexes; /* files of which the host's wins over the store's if it is newer */
    char *filtered;         /* $XDG_CACHE_HOME, unless the caller has granted all of it */
    struct strlist shown;   /* the paths in `filtered` that show the host's content */

    /* Without mounts, these take the place of all but the first two. */
    struct mirror *mirrors;
    size_t mirror_count;
    struct strlist variables; /* the names of those that must lead into the mirrors */
    struct strlist copies;    /* of settings that lie in a cache: PATH, TEXT, PATH, TEXT, ... */
    struct error refusal;     /* why the mirrors cannot be used, if it has a text */
};

/* The directory that holds every project's store, or NULL if the caller has no place for it. */
char *cache_stores_path(const struct host *host);
/* The top of the checkout that `directory` is in, or else `directory` itself. */
char *cache_project_of(const struct host *host, const char *directory);
/* The name of a project's store, or NULL with errno set. */
char *cache_store_name(const char *project);
/* sbxrun's own directory, which holds the stores, given that of a store's mirrors. */
char *cache_state_directory(const char *mirrors);
/* A file name that stands for a path. */
char *cache_name_for(const char *path);
/* Whether a host path in a cache is left out, or is a directory that shows only chosen parts. */
bool cache_plan_withholds(const struct cache_plan *caches, const char *path);
/* Whether a host path lies in a cache that has a mirror. */
bool cache_plan_mirrors(const struct cache_plan *caches, const char *path);
void cache_plan_free(struct cache_plan *caches);
