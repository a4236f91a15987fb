/* The result of a run, and its two written forms. */
#pragma once

#include "notify/denial.h"
#include "sandbox/status.h"
#include "util/buffer.h"
#include "util/strlist.h"

#include <stdbool.h>
#include <stdint.h>

#define RESULT_MAX_DENIALS 64

enum stream { STREAM_STDOUT, STREAM_STDERR };
struct denial {
    enum denial_kind kind;
    char *what, *hint;
    uint64_t count;
};

/* All zeroes is an empty result. It owns everything it points to, but for `stage`. */
struct result {
    enum run_status status;
    int exit_code;
    int signal;        /* 0 for none */
    char *error;       /* NULL for STATUS_EXITED */
    const char *stage; /* "compile" or "run" for a snippet, else NULL */
    uint64_t duration_ms, cpu_ms, peak_memory_bytes;

    struct buffer output[2]; /* what was kept, by enum stream */
    uint64_t output_bytes[2];
    bool truncated;
    bool is_merged; /* standard error is in standard output */

    char *backend, *preset; /* NULL if nothing was set up */
    struct strlist layers;
    struct strlist limits; /* LIMIT=MECHANISM */

    struct denial *denials;
    size_t denial_count;
    struct strlist warnings;
    struct strlist uses; /* for explain/learn.h; not written out */

    struct buffer extra_json; /* further members, written with json_put_*() */
    struct buffer extra_text; /* the same for --format text: whole, printable lines */
};

const char *status_name(enum run_status status);
bool result_succeeded(const struct result *result);
/* The stream that holds what the command wrote to standard error. */
const struct buffer *result_errors(const struct result *result);
/* Sets the status, the exit code that goes with it, and the error. */
void result_fail(struct result *result, enum run_status status, const char *format, ...)
    PRINTF_LIKE(3);
/* Counts a denial. Returns it if it is new, and NULL for a repeat or once the list is full. */
const struct denial *result_add_denial(struct result *result, enum denial_kind kind,
                                       const char *what, const char *hint);
void result_free(struct result *result);

struct sandbox_info;
struct workspace;
/* Adds the layer's changes, with secrets masked, once the sandbox has ended. */
void result_add_final_changes(struct result *result, const struct sandbox_info *info,
                              struct workspace *workspace);
/* The same for a live sandbox. Does nothing if it has no layer. */
void result_add_current_changes(struct result *result, const struct sandbox_info *info);

/* Adds the members to an object that the caller has begun. */
void result_put_members(struct buffer *out, const struct result *result, bool base64);
void denial_put_members(struct buffer *out, const struct denial *denial);
/* Control bytes in the output are escaped, so it is safe on a terminal. */
void result_add_text(struct buffer *out, const struct result *result);
