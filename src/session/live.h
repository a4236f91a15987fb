/* A live sandbox, seen from the process that owns it: its state, its hooks, and the checks that
 * each call must pass. */
#pragma once

#include "job/runner.h"
#include "policy/invocation.h"
#include "session/audit.h"
#include "session/session.h"
#include "util/buffer.h"
#include "util/coder.h"
#include "util/units.h"

#include <stdint.h>

/* A sliding window that limits the events in any one second. All zeroes is an empty one. */
struct rate {
    struct buffer times; /* of the events accepted in the last second, oldest first */
};

/* Counts an event and returns 0, or returns how many milliseconds too early it is. */
uint64_t rate_check(struct rate *rate, uint64_t per_second, uint64_t time_ms);
void rate_free(struct rate *rate);

enum live_state { LIVE_CREATED, LIVE_RUNNING, LIVE_PAUSED, LIVE_STOPPED };

struct live_observer {
    void (*denial)(void *owner, enum denial_kind kind, const char *what, const char *hint);
    /* live_end() has been called, for the first time. May be NULL. */
    void (*ending)(void *owner);
    /* The person's answer to a question has added a rule. May be NULL. */
    void (*host_approved)(void *owner);
};

struct live {
    const char *name; /* NULL for an MCP server's own */
    enum live_state state;
    const char *ending; /* why it is to stop; NULL until it is */
    struct runner *runner;

    struct loop *loop;
    const struct policy *policy; /* `current_policy` */
    struct policy current_policy;
    const struct live_observer *observer;
    void *owner;
    struct timestamp started_at;
    const char *audit_path;
    struct audit audit;
    struct rate rate;
    struct timer idle;
    uint64_t calls;
    struct running_call *running;
    struct usage last_usage;
    struct job *hook; /* `activate` or `deactivate`, while it runs */
    bool activated;
    struct strlist warnings; /* about `activate`, whose result nobody else sees */
};

/* These six are called in order. If opening or activating fails, the last three still follow. */
void live_init(struct live *live, struct loop *loop, const struct invocation *invocation,
               const struct live_observer *observer, void *owner);
int live_open(struct live *live, struct result *failure);
/* Runs the policy's `activate` tool, stepping the loop meanwhile, and starts taking calls. */
int live_activate(struct live *live, struct result *failure);
/* Takes no more calls and runs `deactivate`, stepping the loop. Its failure is only a warning. */
void live_deactivate(struct live *live, struct strlist *warnings);
/* Ends every process. */
void live_close(struct live *live);
/* Until then, live_put_members() still works. */
void live_free(struct live *live);

void live_step(struct live *live);
/* Asks whoever steps the loop to stop the sandbox. It also cancels a hook that is running. */
void live_end(struct live *live, const char *reason);
int live_pause(struct live *live, bool paused, struct error *error);

/* An accepted call counts as running until it is ended, or its caller abandons it. */
void live_begin_call(struct live *live, const void *caller, const struct run_request *request,
                     struct run_reply *reply, int *keeper);
void live_end_call(struct live *live, const struct outcome *outcome);
void live_abandon_calls(struct live *live, const void *caller);

struct rule_change {
    bool grants;
    struct policy rules;
    struct strlist values; /* NAME=VALUE, for the credentials that it grants */
};

/* Packs a change for the control socket. */
void rule_change_code(struct coder *coder, struct policy *rules, struct strlist *values);
/* live_rules.c. A change can take effect and still fail, if it cannot be logged. */
int live_change_rules(struct live *live, const struct rule_change *change, bool *has_changed,
                      struct error *error);
void live_note_decision(struct live *live, const struct decision *decision);

/* Adds the members of the sandbox's entry in --list. */
void live_put_members(struct buffer *out, const struct live *live);

/* Hooks are the policy's tools that a live sandbox runs by itself, when it starts and stops. */
#define HOOK_ACTIVATE "activate"
#define HOOK_DEACTIVATE "deactivate"

bool is_hook(const char *tool);
