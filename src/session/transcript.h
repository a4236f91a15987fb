/* What a detached command has printed and been denied lately, in order. */
#pragma once

#include "job/result.h"
#include "util/buffer.h"

#define TRANSCRIPT_KEEPS (1U << 20)

/* These are also the types of the messages that a holder sends to a follower. */
enum entry_kind {
    ENTRY_STDOUT = STREAM_STDOUT,
    ENTRY_STDERR = STREAM_STDERR,
    ENTRY_DENIAL, /* a byte of enum denial_kind, then what and the hint, each ending in NUL */
    ENTRY_GAP,    /* uint64_t: the bytes of output that are no longer kept */
    ENTRY_KINDS,
};

/* Borrows from the transcript, or from itself. It fits in a message. */
struct entry {
    enum entry_kind kind;
    const char *bytes;
    size_t length;
    uint64_t omitted;
};

/* A place between two entries. All zeroes is the very beginning. */
struct transcript_cursor {
    uint64_t offset, output_bytes;
};

/* All zeroes is an empty one. */
struct transcript {
    struct transcript_cursor start; /* of what is kept */
    struct buffer entries;
};

void transcript_add_output(struct transcript *transcript, enum stream stream, const char *bytes,
                           size_t length);
void transcript_add_denial(struct transcript *transcript, const struct denial *denial);
/* How far the cursor is from the end. Beyond TRANSCRIPT_KEEPS it may miss something. */
uint64_t transcript_lag(const struct transcript *transcript, struct transcript_cursor cursor);
/* Moves the cursor past one entry. Returns false at the end. */
bool transcript_next(const struct transcript *transcript, struct transcript_cursor *cursor,
                     struct entry *entry);

/* A finished command's transcript and result, in a memfd. Both return -1 with errno. */
int transcript_pack(struct transcript *transcript, struct result *result);
int transcript_unpack(int memfd, struct transcript *transcript, struct result *result);
