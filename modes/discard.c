/* --discard DIR */
#include "modes/modes.h"

#include "console/layer_answer.h"

int mode_discard(const struct invocation *invocation)
{
    AUTO_LAYER_ANSWER struct layer_answer answer = {.status = "discarded"};
    AUTO_LAYER struct layer layer;
    if (open_named_layer(invocation, LAYER_LOCK, &layer, NULL, &answer.error) < 0 ||
        layer_discard(&layer, &answer.warnings, &answer.error) < 0)
        layer_answer_fail(&answer);
    else
        buffer_add_string(&answer.text, "discarded\n");
    return layer_answer_report(invocation, &layer, &answer);
}
