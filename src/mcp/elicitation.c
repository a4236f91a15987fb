/* The model writes a tool's arguments, and a command writes its output, so neither may carry an
 * answer. Elicitation goes around both: the client shows a form to the person, and replies in a
 * part of the protocol that only the client writes.
 *
 * After a handshake the server sends a request of its own. The stateless revision has none. There a
 * waiting call is answered with `input_required` and goes on running, and the client repeats the
 * call with the answer, and then gets the call's result.
 *
 * References: the MCP specification, "Elicitation" and "Multi Round-Trip Requests".
 * Tests: tests/ask.bats */
#include "mcp/elicitation.h"

#include "job/asker.h"
#include "mcp/tool_call.h"
#include "util/io.h"
#include "util/memory.h"

#include <inttypes.h>
#include <string.h>

#define METHOD "elicitation/create"
#define KEY "connection"

static const char schema[] =
    "{\"type\":\"object\",\"required\":[\"allow\"],\"properties\":{\"allow\":{\"type\":\"string\","
    "\"title\":\"Allow it?\",\"enum\":[\"no\",\"once\",\"always\"],\"description\":\"Always means "
    "this host, on any port, until the sandbox stops.\"}}}";

/* An empty object means forms too. */
static bool shows_forms(const cJSON *capabilities)
{
    const cJSON *modes = json_get(capabilities, "elicitation");
    return modes && modes->type == cJSON_Object && (!modes->child || json_get(modes, "form"));
}

static void put_params(struct buffer *out, const char *key, const struct destination *destination)
{
    AUTO_FREE char *message = format_string("A command in the sandbox wants to connect to %s.",
                                            destination_format(destination).text);
    json_begin_object(out, key);
    json_put_string(out, "message", message);
    json_put_raw(out, "requestedSchema", schema, strlen(schema));
    json_end_object(out);
}

static bool ask_through_call(struct elicitation *elicitation, const struct destination *destination)
{
    AUTO_BUFFER struct buffer result = {0};
    AUTO_FREE char *state = format_string("%" PRId64, elicitation->number);
    json_begin_object(&result, NULL);
    json_put_string(&result, "resultType", "input_required");
    json_begin_object(&result, "inputRequests");
    json_begin_object(&result, KEY);
    json_put_string(&result, "method", METHOD);
    put_params(&result, "params", destination);
    json_end_object(&result);
    json_end_object(&result);
    json_put_string(&result, "requestState", state);
    json_begin_object(&result, "_meta");
    mcp_put_server_info(&result, META_SERVER_INFO);
    json_end_object(&result);
    json_end_object(&result);
    for (struct request *request = elicitation->rpc->requests; request; request = request->next)
        if (shows_forms(json_get(json_get(request->params, "_meta"), META_CAPABILITIES)) &&
            request_suspend(request, &result, elicitation->number))
            return true;
    return false;
}

static void on_withdrawn(void *owner, short events)
{
    (void)events;
    struct elicitation *elicitation = owner;
    AUTO_BUFFER struct buffer params = {0};
    watch_close(&elicitation->question);
    json_begin_object(&params, NULL);
    json_put_int(&params, "requestId", elicitation->number);
    json_end_object(&params);
    if (elicitation->was_requested)
        rpc_notify(elicitation->rpc, "notifications/cancelled", &params);
}

static void ask(void *owner, const struct destination *destination, int socket)
{
    struct elicitation *elicitation = owner;
    AUTO_BUFFER struct buffer params = {0};
    if (elicitation->question.loop)
        on_withdrawn(elicitation, 0);
    elicitation->number++;
    elicitation->was_requested = elicitation->takes_requests;
    put_params(&params, NULL, destination);
    if (elicitation->was_requested)
        rpc_request(elicitation->rpc, elicitation->number, METHOD, &params);
    if (elicitation->was_requested || ask_through_call(elicitation, destination))
        watch_start(&elicitation->question, elicitation->loop, socket, POLLIN, on_withdrawn,
                    elicitation);
    else
        close_fd(&socket);
}

void elicitation_offer(struct elicitation *elicitation, const cJSON *capabilities, bool stateless)
{
    if (!stateless)
        elicitation->takes_requests = shows_forms(capabilities);
    if (shows_forms(capabilities))
        question_set_asker(ask, elicitation);
}

static enum answer read_answer(const cJSON *result)
{
    const char *action = json_text(json_get(result, "action")) ?: "";
    const char *choice = json_text(json_get(json_get(result, "content"), "allow")) ?: "";
    if (strcmp(action, "accept") != 0)
        return strcmp(action, "decline") == 0 ? ANSWER_NO : ANSWER_NONE;
    return strcmp(choice, "once") == 0     ? ANSWER_ONCE
           : strcmp(choice, "always") == 0 ? ANSWER_ALWAYS
                                           : ANSWER_NO;
}

/* A late answer must not count for the next question. */
static void take_answer(struct elicitation *elicitation, int64_t number, const cJSON *result)
{
    int socket = elicitation->question.fd;
    if (!elicitation->question.loop || number != elicitation->number)
        return;
    watch_stop(&elicitation->question);
    question_answer(&socket, read_answer(result));
}

void elicitation_take_response(struct elicitation *elicitation, const cJSON *id,
                               const cJSON *result)
{
    int64_t number;
    if (elicitation->was_requested && json_integer(id, &number))
        take_answer(elicitation, number, result);
}

bool elicitation_take_retry(struct elicitation *elicitation, struct request *request)
{
    const char *state = json_text(json_get(request->params, "requestState"));
    if (!state)
        return false;
    int64_t number = strtoll(state, NULL, 10);
    if (!elicitation->was_requested)
        take_answer(elicitation, number,
                    json_get(json_get(request->params, "inputResponses"), KEY));
    if (!request_resume(request, number))
        request_fail(request, RPC_INVALID_PARAMS, "no call is waiting with this requestState",
                     NULL);
    return true;
}

void elicitation_close(struct elicitation *elicitation)
{
    question_set_asker(NULL, NULL);
    watch_close(&elicitation->question);
}
