/* What the host lets a keeper do with the system calls of a command. */
#pragma once

#include <stdbool.h>

/* All zero on a host that is in no way restricted. */
struct host_restrictions {
    int listener_error; /* EBUSY if another process holds the one listener, EINVAL if none exist */
    int ptrace_scope;   /* Yama's */
    bool has_outer_filter, is_in_sbxrun;
    bool may_refuse_network;          /* a network namespace, even where it gives the others */
    bool forbids_reading_memory;      /* an outer filter does */
    bool forbids_copying_descriptors; /* likewise */
    bool forbids_tracing;             /* known only if there is no listener */
};

/* Finds them out once for each process. */
struct host_restrictions host_probe(bool has_landlock);

/* What the keeper of an outer sbxrun answers about a path: see notify/nested_query.c. */
enum outer_protection { OUTER_UNPROTECTED, OUTER_PROTECTED, OUTER_ALLOWS_CONFIG_EDITS };
enum outer_protection host_outer_protection(const char *path);
