/* A fraction of a CPU without a cgroup. Affinity gives the next whole number, and the commands are
 * held still for as long as it takes to pay back what they used beyond their share. */
#include "run/sandbox_private.h"

#include "run/measure.h"

#define PERIOD_MS 50

/* A millicpu for a millisecond is a microsecond of CPU time. */
static void settle_account(struct throttle *throttle, uint64_t cpu_ms, int64_t millicpus)
{
    uint64_t now = now_ms();
    if (cpu_ms > throttle->cpu_ms) {
        throttle->debt_us += (int64_t)(cpu_ms - throttle->cpu_ms) * 1000;
        throttle->cpu_ms = cpu_ms;
    }
    throttle->debt_us -= (int64_t)(now - throttle->settled_ms) * millicpus;
    throttle->settled_ms = now;
    if (throttle->debt_us < -PERIOD_MS * millicpus)
        throttle->debt_us = -PERIOD_MS * millicpus;
}

static void regulate(void *owner)
{
    struct sandbox *sandbox = owner;
    struct throttle *throttle = &sandbox->throttle;
    int64_t millicpus = (int64_t)sandbox->interior.plan->policy.millicpus;
    settle_account(throttle, measure_in_detail(sandbox->init, NO_MEMORY).cpu_ms, millicpus);
    int64_t hold_ms = throttle->debt_us / millicpus;
    bool holds = hold_ms > 0;
    if (!sandbox->is_paused && holds != sandbox->freezer.is_frozen)
        freezer_set(&sandbox->freezer, holds);
    uint64_t nap_ms = !holds ? PERIOD_MS : (uint64_t)hold_ms + 1;
    timer_start(&throttle->timer, sandbox->loop, nap_ms, regulate, sandbox);
}

void throttle_start(struct sandbox *sandbox)
{
    sandbox->throttle.settled_ms = now_ms();
    timer_start(&sandbox->throttle.timer, sandbox->loop, PERIOD_MS, regulate, sandbox);
}
