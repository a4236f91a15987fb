/* The caller's descriptors that the command gets, besides the job's own three streams. */
#pragma once

#include "cli/relay.h"
#include "job/job.h"
#include "policy/invocation.h"

/* Room for standard input and error, and for the stop pipe. */
#define DESCRIPTORS_CAPACITY (MAX_PASSED_DESCRIPTORS + 3)

/* All zeroes but for `loop` is an empty set. */
struct descriptors {
    struct loop *loop;
    struct passed_fd passed[DESCRIPTORS_CAPACITY];
    struct relay *relays[DESCRIPTORS_CAPACITY]; /* NULL for one that is passed on as it is */
    size_t count;
    struct strlist warnings; /* for a command that fails */
};

/* Chooses them from the invocation, and changes `spec` to pass them. `is_plain` says that the
 * command's output goes straight to the caller. */
int descriptors_open(struct descriptors *set, const struct invocation *invocation,
                     struct job_spec *spec, bool is_plain, struct error *error);
/* Adds one that needs no relay. */
void descriptors_add(struct descriptors *set, struct job_spec *spec, int number, int fd);
/* Calls a function of cli/relay.h on each relay. */
void descriptors_each(struct descriptors *set, void (*step)(struct relay *relay));
bool descriptors_have_backlog(const struct descriptors *set);
/* Fails the result if a relay could not deliver what the command wrote. */
void descriptors_note_loss(const struct descriptors *set, struct result *result);
void descriptors_close(struct descriptors *set);
