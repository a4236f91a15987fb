/* Commands that go on in a named sandbox after their caller has left. */
#pragma once

#include "cli/console.h"
#include "session/control_socket.h"

/* As console_run(), for --detach. It returns only in the holder, once the command has ended. The
 * caller's own process exits as soon as the command has started. */
int detach_run(const struct invocation *invocation, struct session *session, struct job_spec *spec,
               const struct console_hooks *hooks);

/* Joins the sandbox of --in, and returns the exit status of `use`. */
int detach_with_session(const struct invocation *invocation,
                        int (*use)(const struct invocation *, struct session *));
struct detached_request detach_request(const struct session *session, uint64_t id);
/* Prints the entry of one command, or with 0 the list of all. Returns the exit status. */
int detach_print(const struct invocation *invocation, struct session *session, uint64_t id);
