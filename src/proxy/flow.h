/* How far a transfer got without blocking. */
#pragma once

enum flow {
    FLOW_DONE,
    FLOW_WAIT,
    FLOW_END, /* the sender has finished */
    FLOW_BROKEN,
};
