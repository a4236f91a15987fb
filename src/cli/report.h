/* Delivers a result where the invocation wants it. */
#pragma once

#include "job/result.h"
#include "policy/invocation.h"

/* Checks --result and --result-fd before anything runs. */
int report_prepare(const struct invocation *invocation, struct error *error);

/* Whether a result would be read on a terminal, by someone who has not asked for its format. */
bool report_is_for_person(const struct invocation *invocation);

/* The next four return the exit status. A result goes first to --result and --result-fd, and then
 * to the standard streams. One that cannot be delivered becomes a failure. */
int report_to_files(const struct invocation *invocation, struct result *result);
int report_to_console(const struct invocation *invocation, const struct result *result);
/* Both, for a failure before anything ran. Secrets in `reason` are masked. */
int report_failure(const struct invocation *invocation, enum run_status status, const char *reason);
/* For a mode whose answer is not a run's result: `text` is for --format text. */
int report_value(const struct invocation *invocation, struct buffer *json,
                 const struct buffer *text, int status);
/* For a mode that prints its answer in its own way. Returns the exit status. */
int report_value_to_files(const struct invocation *invocation, struct buffer *json, int status);
/* Replaces the file of --result, for a result that has changed since report_to_files(). */
void report_correct_file(const struct invocation *invocation, const struct result *result);

/* Before the run: returns the real path of the directory that will hold `path`, or NULL. */
char *report_find_directory(const struct invocation *invocation, const char *path,
                            struct error *error);
/* After the run: replaces `name` in that directory atomically. Returns -1 with errno. */
int report_replace_file(const char *parent, const char *name, const struct buffer *text);
