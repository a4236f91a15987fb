/* Landlock rulesets, for commands and for the proxy. */
#pragma once

#include "plan/plan.h"

#include <sys/stat.h>

struct landlock_request {
    const struct plan *plan;
    const char *private_directory; /* without namespaces: what replaces /tmp and the home */
    const char *mirrors;           /* and the mirrors of the caches, or NULL */
    const struct strlist *allowed_programs, *denied_programs;
    /* Each command gets a domain of its own. To let them reach each other's sockets, the rules for
     * sockets go into a domain around them all, which the calling process enters. */
    bool has_many_commands;
    /* Filled in with the directories that are granted beside the way to a protected path. */
    struct strlist *pieces;
};

/* Returns a ruleset, made from paths as the calling process sees them. */
int landlock_build(const struct landlock_request *request, struct error *error);
bool landlock_has_piece(const struct strlist *pieces, const struct stat *directory);
/* Lets the command open /dev/fd/N for a terminal or file that it can read and write already. */
int landlock_allow_reopening(const struct plan *plan, int ruleset, int fd, struct error *error);
/* Adds the rule for an entry that is mounted later. It holds for the commands that start after. */
int landlock_allow_mount(const struct plan *plan, int ruleset, const struct mount *entry, int tree,
                         struct error *error);
int landlock_enter(int ruleset, struct error *error);
/* For sbxrun's own helpers: gives up all files, or all but reading them, where the kernel can. */
int landlock_close_files(bool keeps_reading, struct error *error);
