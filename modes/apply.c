/* --apply DIR [PATH...] */
#include "modes/modes.h"

#include "console/layer_answer.h"
#include "json.h"
#include "workspace/apply.h"
#include "workspace/describe.h"

#define EXIT_CONFLICT 1

static void describe_outcome(struct layer_answer *answer, const struct apply_outcome *outcome)
{
    bool cut = describe_as_json(&answer->json, "applied", &outcome->applied);
    cut |= describe_as_json(&answer->json, "conflicts", &outcome->conflicts);
    cut |= describe_as_json(&answer->json, "held_back", &outcome->held_back);
    json_put_bool(&answer->json, "truncated", cut);
    apply_outcome_add_text(&answer->text, outcome);
    strlist_add_all(&answer->warnings, &outcome->warnings);
}

int mode_apply(const struct invocation *invocation)
{
    AUTO_LAYER_ANSWER struct layer_answer answer = {.status = "applied"};
    AUTO_LAYER struct layer layer;
    AUTO_STRLIST struct strlist paths = {0};
    AUTO_APPLY_OUTCOME struct apply_outcome outcome = {0};
    struct apply_request request = {&paths, invocation->apply_hooks, invocation->apply_force};
    if (open_named_layer(invocation, LAYER_LOCK, &layer, &paths, &answer.error) < 0 ||
        apply_layer(&layer, &request, &outcome, &answer.error) < 0) {
        layer_answer_fail(&answer);
    } else if (outcome.conflicts.total) {
        answer.status = "conflict";
        answer.exit_code = EXIT_CONFLICT;
        fail(&answer.error, "the workdir has changed since the layer took its copy, so nothing was "
                            "applied (name the other paths, or overwrite with --apply-force)");
    }
    describe_outcome(&answer, &outcome);
    return layer_answer_report(invocation, &layer, &answer);
}
