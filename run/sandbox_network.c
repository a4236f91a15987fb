/* Carries the proxy's reports to a sandbox's jobs. The proxy cannot tell them apart. */
#include "run/sandbox_private.h"

#include "base/memory.h"
#include "plan/learn.h"
#include "run/job_private.h"

static void on_denied(void *owner, const char *what, const char *hint)
{
    struct sandbox *sandbox = owner;
    for (size_t i = 0; i < sandbox->job_count; i++)
        job_add_denial(sandbox->jobs[i], DENIAL_NETWORK, what, hint);
    if (sandbox->observer && sandbox->observer->denial)
        sandbox->observer->denial(sandbox->owner, DENIAL_NETWORK, what, hint);
}

static void on_used(void *owner, const char *key, const char *value)
{
    struct sandbox *sandbox = owner;
    AUTO_FREE char *use = format_string("%s=%s", key, value);
    for (size_t i = 0; i < sandbox->job_count; i++) {
        struct strlist *uses = &job_result(sandbox->jobs[i])->uses;
        if (uses->count <= LEARN_MAX_USES)
            strlist_add_once(uses, use);
    }
}

static void on_failed(void *owner, const char *reason)
{
    struct sandbox *sandbox = owner;
    AUTO_FREE char *warning = format_string("no host can be reached: %s", reason);
    strlist_add_once(&sandbox->venue.warnings, warning);
    for (size_t i = 0; i < sandbox->job_count; i++)
        strlist_add_once(&job_result(sandbox->jobs[i])->warnings, warning);
}

int sandbox_open_gateway(struct sandbox *sandbox, struct error *error)
{
    static const struct gateway_observer observer = {on_denied, on_used, on_failed};
    struct interior *interior = &sandbox->interior;
    if (!plan_has_own_network(interior->plan))
        return 0;
    sandbox->gateway =
        gateway_open(sandbox->loop, interior->plan, &interior->doorway, &observer, sandbox, error);
    return sandbox->gateway ? 0 : -1;
}
