/* Writes a command's input. What the command has not read stays in the caller's file or pipe where
 * possible, so that `while read ...; do sbxrun ...; done` works. */
#pragma once

#include "util/buffer.h"
#include "util/loop.h"

enum sink_kind { SINK_PIPE, SINK_PTY, SINK_SOCKET };

struct stdin_writer {
    struct loop *loop;
    struct buffer pending;
    bool has_ended; /* no more will be added */

    struct watch source, sink;
    int terminal; /* the source, reopened, if it is one */
    enum { SOURCE_OTHER, SOURCE_FILE, SOURCE_PIPE, SOURCE_TERMINAL } source_kind;
    size_t peeked;   /* copied from the source's pipe, but not yet taken out of it */
    int pipe_reader; /* for a file: the pipe's read end, to count what is left in it at the end */
    size_t sent, unsent;

    /* If set, a terminal is read only while this says so, and other lines stay for the shell. */
    bool (*is_wanted)(void *owner);
    void *owner;
    struct timer demand_timer;
    uint64_t demand_interval_ms;

    enum sink_kind sink_kind;
    uint64_t key_times_ms[' ']; /* when each control character was last typed into a PTY */
    bool is_mid_line;
    struct timer end_timer;
    unsigned ends_sent, raw_ends_sent;
};

/* `source` is borrowed, or -1. */
void stdin_writer_open(struct stdin_writer *input, struct loop *loop, int source);
/* Takes over `sink`, which is non-blocking. Until then input just gathers. */
void stdin_writer_connect(struct stdin_writer *input, int sink, enum sink_kind kind);
void stdin_writer_write(struct stdin_writer *input, const char *bytes, size_t length);
void stdin_writer_end(struct stdin_writer *input);
void stdin_writer_close(struct stdin_writer *input);
