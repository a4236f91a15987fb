/* Output to a descriptor that someone else may read slowly, or not at all. Writing never blocks the
 * loop, and never changes flags that other processes share. */
#pragma once

#include "util/buffer.h"
#include "util/loop.h"

enum async_writer_kind { WRITER_PLAIN, WRITER_SOCKET, WRITER_BLOCKING };

struct async_writer {
    struct buffer pending; /* stop producing while this is long */
    bool broken;           /* the reader is gone; what is written now is dropped */
    int broken_errno;
    uint64_t room; /* may be lowered; past it the writer breaks, with EFBIG */

    struct loop *loop;
    struct watch watch;
    int fd, reopened;
    enum async_writer_kind kind;
    void (*drained)(void *owner);
    void *owner;
};

/* Borrows `fd`. `drained`, if not NULL, is called from the loop when a backlog has cleared or the
 * reader has gone. */
void async_writer_open(struct async_writer *writer, struct loop *loop, int fd,
                       void (*drained)(void *owner), void *owner);
void async_writer_write(struct async_writer *writer, const void *bytes, size_t length);
/* Writes what is pending, outside the loop, until the reader has taken nothing for that long. */
void async_writer_flush(struct async_writer *writer, int timeout_ms);
/* Drops what is pending. To deliver it all, first step the loop until `pending` is empty. */
void async_writer_close(struct async_writer *writer);
