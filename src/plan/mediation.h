/* How far the keeper can examine the command's system calls on a host. */
#pragma once

#include "plan/plan.h"

enum mediation {
    MEDIATION_FULL,      /* through a seccomp listener */
    MEDIATION_NO_MEMORY, /* likewise, but it sees no path or address that a call names */
    MEDIATION_PTRACE,    /* only some calls: see notify/tracer.c */
    MEDIATION_NONE,
};

enum mediation plan_mediation(const struct plan *plan);
enum filter_channel plan_filter_channel(const struct plan *plan);

struct obstacle {
    const char *cause, *fix;
};

/* Why it is not MEDIATION_FULL. */
struct obstacle plan_mediation_obstacle(const struct plan *plan);
/* Refuses what needs more than the host gives, and warns of what the command has to do without. */
int plan_check_mediation(struct plan *plan, struct error *error);
