/* Stands in for one of the caller's descriptors, so that the command gets its bytes and no more. */
#pragma once

#include "job/stdin_writer.h"
#include "util/async_writer.h"

#include <sys/types.h>

/* All zeroes is a relay that is not in use. */
struct relay {
    struct loop *loop;
    int number; /* the caller's descriptor */
    int theirs; /* for the command */

    struct stdin_writer input;
    struct watch output;
    struct async_writer writer;
    bool is_copy;
    off_t copy_start, copy_size;
};

/* These return -1 with errno, and must be followed by relay_close() either way. `access` is
 * O_RDONLY, O_WRONLY or O_RDWR. */
int relay_open(struct relay *relay, struct loop *loop, int number, int access);
/* A copy of a regular file of `size` bytes, which can be sought in and not changed. */
int relay_open_copy(struct relay *relay, struct loop *loop, int number, off_t size);

/* Once the command has `theirs`. */
void relay_hand_over(struct relay *relay);
/* Once the command has ended: gives back what it has not read, and takes what it has written. That
 * is delivered when the writer has nothing pending. */
void relay_finish(struct relay *relay);
/* Delivers what is pending, unless the reader takes nothing for a second. */
void relay_flush(struct relay *relay);
void relay_close(struct relay *relay);
