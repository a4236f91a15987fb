/* --changes DIR [PATH...] */
#include "modes/modes.h"

#include "console/layer_answer.h"
#include "workspace/describe.h"

int mode_changes(const struct invocation *invocation)
{
    AUTO_LAYER_ANSWER struct layer_answer answer = {.status = "listed"};
    AUTO_LAYER struct layer layer;
    AUTO_STRLIST struct strlist paths = {0};
    AUTO_CHANGE_LIST struct change_list changes = {0};
    struct scan_request request = {.paths = &paths, .limit = DESCRIBE_MAX_CHANGES};
    if (open_named_layer(invocation, LAYER_LOOK, &layer, &paths, &answer.error) < 0 ||
        changes_scan(&layer, &request, &changes, &answer.error) < 0)
        layer_answer_fail(&answer);
    describe_changes(&answer.json, &answer.text, &changes, answer.exit_code != 0);
    return layer_answer_report(invocation, &layer, &answer);
}
