/* Puts the questions of --ask to the person behind an MCP client. */
#pragma once

#include "mcp/rpc.h"

#define META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"

struct elicitation {
    struct rpc *rpc;
    struct loop *loop;
    bool takes_requests; /* the client has said in a handshake that it can be asked */
    int64_t number;      /* of the latest question */
    bool was_requested;  /* that one went out as a request, and not as a call's result */
    struct watch question;
};

/* Makes this the process's asker if the client's capabilities include forms. */
void elicitation_offer(struct elicitation *elicitation, const cJSON *capabilities, bool stateless);
void elicitation_take_response(struct elicitation *elicitation, const cJSON *id,
                               const cJSON *result);
/* Takes a tools/call that repeats an earlier one to bring the answer. Returns false for another. */
bool elicitation_take_retry(struct elicitation *elicitation, struct request *request);
void elicitation_close(struct elicitation *elicitation);
