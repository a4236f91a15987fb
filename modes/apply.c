/* --apply DIR [PATH...] */
#include "modes/modes.h"

#include "json.h"
#include "modes/verdict.h"
#include "workspace/apply.h"
#include "workspace/describe.h"

#define EXIT_CONFLICT 1

static void describe_outcome(struct verdict *verdict, const struct apply_outcome *outcome)
{
    bool cut = describe_as_json(&verdict->json, "applied", &outcome->applied);
    cut |= describe_as_json(&verdict->json, "conflicts", &outcome->conflicts);
    cut |= describe_as_json(&verdict->json, "held_back", &outcome->held_back);
    json_put_bool(&verdict->json, "truncated", cut);
    apply_outcome_add_text(&verdict->text, outcome);
    strlist_add_all(&verdict->warnings, &outcome->warnings);
}

int mode_apply(const struct invocation *invocation)
{
    AUTO_VERDICT struct verdict verdict = {.status = "applied"};
    AUTO_LAYER struct layer layer;
    AUTO_STRLIST struct strlist paths = {0};
    AUTO_APPLY_OUTCOME struct apply_outcome outcome = {0};
    struct apply_request request = {&paths, invocation->apply_hooks, invocation->apply_force};
    if (open_named_layer(invocation, LAYER_LOCK, &layer, &paths, &verdict.error) < 0 ||
        apply_layer(&layer, &request, &outcome, &verdict.error) < 0) {
        verdict_fail(&verdict);
    } else if (outcome.conflicts.total) {
        verdict.status = "conflict";
        verdict.exit_code = EXIT_CONFLICT;
        fail(&verdict.error,
             "the workdir has changed since the layer took its copy, so nothing was "
             "applied (name the other paths, or overwrite with --apply-force)");
    }
    describe_outcome(&verdict, &outcome);
    return verdict_report(invocation, &layer, &verdict);
}
