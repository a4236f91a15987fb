/* --changes DIR [PATH...] */
#include "modes/modes.h"

#include "modes/verdict.h"
#include "workspace/describe.h"

int mode_changes(const struct invocation *invocation)
{
    AUTO_VERDICT struct verdict verdict = {.status = "listed"};
    AUTO_LAYER struct layer layer;
    AUTO_STRLIST struct strlist paths = {0};
    AUTO_CHANGE_LIST struct change_list changes = {0};
    struct scan_request request = {.paths = &paths, .limit = DESCRIBE_MAX_CHANGES};
    if (open_named_layer(invocation, LAYER_LOOK, &layer, &paths, &verdict.error) < 0 ||
        changes_scan(&layer, &request, &changes, &verdict.error) < 0)
        verdict_fail(&verdict);
    describe_changes(&verdict.json, &verdict.text, &changes, verdict.exit_code != 0);
    return verdict_report(invocation, &layer, &verdict);
}
