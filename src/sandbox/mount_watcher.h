/* The mount watcher: the process that keeps the plan's covers in force while the sandbox runs. */
#pragma once

#include "sandbox/child_context.h"

/* The supervisor's side. All zeroes means that the sandbox needs no watcher. */
struct mount_watcher {
    const struct child_context *context;
    int socket; /* the watcher's end, until it has been started */
    pid_t pid;
};

/* Before init exists: sets `context->mount_watcher_socket` if the plan has anything to watch. */
int mount_watcher_open(struct mount_watcher *watcher, struct child_context *context,
                       struct error *error);
/* Once init exists, and before any command is sent. */
void mount_watcher_start(struct mount_watcher *watcher);
/* Once init has ended. */
void mount_watcher_stop(struct mount_watcher *watcher);

/* For init, when the root is built. */
int mount_watcher_enter(const struct child_context *context, struct error *error);
/* For a keeper: has the watcher look at everything now, and adds what it has had to report since
 * `since_us`. If this fails, no command may run. The socket gives POLLRDHUP when it will fail. */
int mount_watcher_sync(const struct child_context *context, uint64_t since_us,
                       struct strlist *warnings, struct error *error);
/* For a keeper whose command is gone: a single run's watcher then exits while the keeper does. */
void mount_watcher_release(const struct child_context *context);
