/* --discard DIR */
#include "modes/modes.h"

#include "modes/verdict.h"

int mode_discard(const struct invocation *invocation)
{
    AUTO_VERDICT struct verdict verdict = {.status = "discarded"};
    AUTO_LAYER struct layer layer;
    if (open_named_layer(invocation, LAYER_LOCK, &layer, NULL, &verdict.error) < 0 ||
        layer_discard(&layer, &verdict.warnings, &verdict.error) < 0)
        verdict_fail(&verdict);
    else
        buffer_add_string(&verdict.text, "discarded\n");
    return verdict_report(invocation, &layer, &verdict);
}
