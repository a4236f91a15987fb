#include "mcp/rpc.h"

#include "util/memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Input is not read while this many bytes of answers wait for the client. */
#define MAX_UNREAD (16U << 20)
/* What an answer needs besides its id and its result. It also holds any of the short errors. */
#define ENVELOPE_BYTES 256

/* One line of input and its response, which is one answer or a batch of them. */
struct exchange {
    cJSON *message;
    bool is_batch;
    struct buffer answers;
    size_t references;
    size_t room, unanswered; /* the bytes left for results, and the messages that share them */
};

static void send_line(struct rpc *rpc, struct buffer *line)
{
    buffer_add_char(line, '\n');
    async_writer_write(&rpc->output, line->data, line->length);
    if (rpc->output.pending.length > MAX_UNREAD)
        rpc->input.events = 0;
}

static void release_exchange(struct rpc *rpc, struct exchange *exchange)
{
    if (--exchange->references)
        return;
    if (exchange->is_batch)
        json_end_array(&exchange->answers);
    if (exchange->answers.length > strlen("[]"))
        send_line(rpc, &exchange->answers);
    buffer_free(&exchange->answers);
    json_free(exchange->message);
    free(exchange);
}

/* The id goes back as it was written, so no digit of a large one is lost. */
static void begin_message(struct buffer *out, const cJSON *id)
{
    json_begin_object(out, NULL);
    json_put_string(out, "jsonrpc", "2.0");
    if (id && id->type == cJSON_NULL) /* unknown_id() has no text */
        json_put_string(out, "id", NULL);
    else if (id)
        json_put_value(out, "id", id);
}

static const cJSON *unknown_id(const struct rpc *rpc)
{
    static const cJSON null = {.type = cJSON_NULL};
    return rpc->omits_unknown_ids ? NULL : &null;
}

static void put_error(struct buffer *out, const cJSON *id, int code, const char *message,
                      const struct buffer *data)
{
    begin_message(out, id);
    json_begin_object(out, "error");
    json_put_int(out, "code", code);
    json_put_string(out, "message", message);
    if (data)
        json_put_raw(out, "data", data->data, data->length);
    json_end_object(out);
    json_end_object(out);
}

static void refuse_line(struct rpc *rpc, int code, const char *message)
{
    AUTO_BUFFER struct buffer line = {0};
    put_error(&line, unknown_id(rpc), code, message, NULL);
    send_line(rpc, &line);
}

static void request_free(struct request *request)
{
    struct rpc *rpc = request->rpc;
    struct request **place = &rpc->requests;
    while (*place != request)
        place = &(*place)->next;
    *place = request->next;
    rpc->waiting--;
    release_exchange(rpc, request->exchange);
    if (request->predecessor)
        request->predecessor->successor = NULL;
    if (request->successor)
        request->successor->predecessor = NULL;
    buffer_free(&request->result);
    free(request);
}

size_t request_room(const struct request *request)
{
    return request->exchange->room / request->exchange->unanswered;
}

/* Answers with an error instead, and returns false, if `length` bytes do not fit. */
static bool take_room(struct request *request, size_t length)
{
    struct exchange *exchange = request->exchange;
    bool fits = length <= request_room(request);
    exchange->room -= fits ? length : 0;
    exchange->unanswered--;
    if (!fits)
        put_error(&exchange->answers, request->id, RPC_INTERNAL_ERROR,
                  "the answer was left out, since a reply can be at most 8 MiB (ask for less at a "
                  "time)",
                  NULL);
    return fits;
}

void request_answer(struct request *request, const struct buffer *result)
{
    struct buffer *out = &request->exchange->answers;
    if (request->suspension && !request->successor) {
        buffer_add(&request->result, result->data, result->length);
        request->abandon = NULL;
        return;
    }
    if (request->successor) {
        request_answer(request->successor, result);
    } else if (take_room(request, result->length)) {
        begin_message(out, request->id);
        json_put_raw(out, "result", result->data, result->length);
        json_end_object(out);
    }
    request_free(request);
}

void request_fail(struct request *request, int code, const char *message, const struct buffer *data)
{
    AUTO_BUFFER struct buffer body = {0};
    put_error(&body, NULL, code, message, data);
    if (request->successor)
        request_fail(request->successor, code, message, data);
    else if (!request->suspension && take_room(request, body.length))
        put_error(&request->exchange->answers, request->id, code, message, data);
    request_free(request);
}

bool request_suspend(struct request *request, const struct buffer *result, int64_t number)
{
    if (request->suspension || request->exchange->is_batch)
        return false;
    if (request->predecessor) {
        request->predecessor->suspension = number;
        request_answer(request, result);
        return true;
    }
    AUTO_BUFFER struct buffer line = {0};
    begin_message(&line, request->id);
    json_put_raw(&line, "result", result->data, result->length);
    json_end_object(&line);
    send_line(request->rpc, &line);
    request->suspension = number;
    return true;
}

bool request_resume(struct request *request, int64_t number)
{
    struct request *suspended = request->rpc->requests;
    while (suspended && (!number || suspended->suspension != number || suspended->successor))
        suspended = suspended->next;
    if (!suspended)
        return false;
    suspended->successor = request;
    request->predecessor = suspended;
    if (suspended->result.length)
        request_answer(suspended, &suspended->result);
    return true;
}

const struct request *request_awaited(const struct request *request)
{
    return request->suspension ? request->successor : request;
}

void rpc_request(struct rpc *rpc, int64_t id, const char *method, const struct buffer *params)
{
    AUTO_BUFFER struct buffer line = {0};
    begin_message(&line, NULL);
    json_put_int(&line, "id", id);
    json_put_string(&line, "method", method);
    json_put_raw(&line, "params", params->data, params->length);
    json_end_object(&line);
    send_line(rpc, &line);
}

void rpc_notify(struct rpc *rpc, const char *method, const struct buffer *params)
{
    AUTO_BUFFER struct buffer line = {0};
    begin_message(&line, NULL);
    json_put_string(&line, "method", method);
    json_put_raw(&line, "params", params->data, params->length);
    json_end_object(&line);
    if (line.length < RPC_MAX_REPLY)
        send_line(rpc, &line);
}

bool rpc_is_id(const cJSON *value)
{
    if (!value || value->type != cJSON_Number)
        return value && value->type == cJSON_String;
    int64_t integer;
    return json_integer(value, &integer) ||
           strspn(json_raw(value), "-0123456789") == json_raw_length(value);
}

static bool same_id(const cJSON *a, const cJSON *b)
{
    if (a->type != b->type)
        return false;
    if (a->type == cJSON_String)
        return json_length(a) == json_length(b) &&
               memcmp(a->valuestring, b->valuestring, json_length(a)) == 0;
    return json_raw_length(a) == json_raw_length(b) &&
           memcmp(json_raw(a), json_raw(b), json_raw_length(a)) == 0;
}

static struct request *find_request(const struct rpc *rpc, const cJSON *id)
{
    struct request *request = rpc->requests;
    while (request && (request->suspension || !same_id(request->id, id)))
        request = request->next;
    return request;
}

static void abandon(struct request *request)
{
    if (request->predecessor)
        abandon(request->predecessor);
    if (request->abandon)
        request->abandon(request->state);
    request_free(request);
}

void rpc_cancel(struct rpc *rpc, const cJSON *id)
{
    struct request *request = rpc_is_id(id) ? find_request(rpc, id) : NULL;
    if (request)
        abandon(request);
}

/* Returns what keeps `message` from being a request or a notification, or NULL. */
static const char *validate(const struct rpc *rpc, const cJSON *message)
{
    const char *version = json_text(json_get(message, "jsonrpc"));
    const cJSON *id = json_get(message, "id"), *params = json_get(message, "params");
    if (message->type != cJSON_Object)
        return "a request must be one JSON object";
    if (!version || strcmp(version, "2.0") != 0)
        return "\"jsonrpc\" must be \"2.0\"";
    if (!json_text(json_get(message, "method")))
        return "\"method\" must be a string";
    if (!id)
        return NULL;
    if (!rpc_is_id(id))
        return "\"id\" must be a string or an integer";
    if (params && params->type != cJSON_Object && params->type != cJSON_Array)
        return "\"params\" must be an object";
    if (find_request(rpc, id))
        return "a request with this \"id\" is still waiting";
    return rpc->waiting < RPC_MAX_WAITING ? NULL : "too many requests are waiting";
}

static void handle_message(struct rpc *rpc, struct exchange *exchange, const cJSON *message)
{
    const cJSON *id = json_get(message, "id"), *params = json_get(message, "params");
    /* Answering an answer could start an endless exchange of errors. */
    if (!json_get(message, "method") &&
        (json_get(message, "result") || json_get(message, "error"))) {
        rpc->handler->response(rpc->owner, id, json_get(message, "result"));
        return;
    }
    const char *problem = validate(rpc, message);
    if (problem) {
        put_error(&exchange->answers, rpc_is_id(id) ? id : unknown_id(rpc), RPC_INVALID_REQUEST,
                  problem, NULL);
        return;
    }
    const char *method = json_text(json_get(message, "method"));
    if (!id) {
        rpc->handler->notification(rpc->owner, method, params);
        return;
    }
    struct request *request = allocate(sizeof *request);
    *request = (struct request){
        method, params, .rpc = rpc, .id = id, .exchange = exchange, .next = rpc->requests};
    rpc->requests = request;
    rpc->waiting++;
    exchange->references++;
    if (params && params->type != cJSON_Object)
        request_fail(request, RPC_INVALID_PARAMS, "\"params\" must be an object", NULL);
    else
        rpc->handler->request(rpc->owner, request);
}

/* An id must go back whole, so its room is set aside first. */
static size_t envelope_size(const cJSON *message)
{
    AUTO_BUFFER struct buffer id = {0};
    if (rpc_is_id(json_get(message, "id")))
        json_put_value(&id, NULL, json_get(message, "id"));
    return id.length + ENVELOPE_BYTES;
}

static bool share_room(struct exchange *exchange)
{
    size_t reserved = envelope_size(exchange->message);
    const cJSON *batch = exchange->is_batch ? exchange->message : NULL;
    JSON_EACH (item, batch)
        reserved += envelope_size(item);
    exchange->unanswered = exchange->is_batch ? json_length(exchange->message) : 1;
    exchange->room = reserved < RPC_MAX_REPLY ? RPC_MAX_REPLY - reserved : 0;
    return reserved <= RPC_MAX_REPLY / 2;
}

static void handle_line(struct rpc *rpc)
{
    AUTO_BUFFER struct buffer line = rpc->line;
    rpc->line = (struct buffer){0};
    if (strspn(buffer_string(&line), " \t\r") == line.length)
        return;
    struct error error;
    cJSON *message = json_parse(line.data, line.length, &error);
    if (!message) {
        refuse_line(rpc, RPC_PARSE_ERROR, error.text);
        return;
    }
    struct exchange *exchange = allocate(sizeof *exchange);
    *exchange = (struct exchange){.message = message, .references = 1};
    exchange->is_batch = rpc->accepts_batches && message->type == cJSON_Array &&
                         json_length(message) > 0 && json_length(message) <= RPC_MAX_WAITING;
    if (!share_room(exchange)) {
        exchange->is_batch = false;
        refuse_line(rpc, RPC_INVALID_REQUEST, "the ids in one message are longer than 4 MiB");
    } else if (exchange->is_batch) {
        json_begin_array(&exchange->answers, NULL);
        JSON_EACH (item, message)
            handle_message(rpc, exchange, item);
    } else {
        handle_message(rpc, exchange, message);
    }
    release_exchange(rpc, exchange);
}

void rpc_receive(struct rpc *rpc, const char *bytes, size_t length)
{
    while (length) {
        /* One read can hold hundreds of requests, each for megabytes. */
        if (rpc->output.pending.length > MAX_UNREAD) {
            buffer_add(&rpc->postponed, bytes, length);
            return;
        }
        const char *newline = memchr(bytes, '\n', length);
        size_t part = newline ? (size_t)(newline - bytes) : length;
        if (!rpc->skipping && rpc->line.length + part > RPC_MAX_MESSAGE) {
            rpc->skipping = true;
            buffer_free(&rpc->line);
            refuse_line(rpc, RPC_INVALID_REQUEST, "the message is longer than 16 MiB");
        }
        if (!rpc->skipping)
            buffer_add(&rpc->line, bytes, part);
        if (!newline)
            return;
        rpc->skipping = false;
        handle_line(rpc);
        bytes += part + 1;
        length -= part + 1;
    }
}

static void on_readable(void *owner, short events)
{
    (void)events;
    struct rpc *rpc = owner;
    char bytes[65536];
    ssize_t got = read(rpc->input.fd, bytes, sizeof bytes);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got > 0)
        rpc_receive(rpc, bytes, (size_t)got);
    else
        handle_line(rpc);
    if (got <= 0 || rpc->output.broken) {
        watch_stop(&rpc->input);
        rpc->handler->hung_up(rpc->owner);
    }
}

static void on_drained(void *owner)
{
    struct rpc *rpc = owner;
    AUTO_BUFFER struct buffer postponed = rpc->postponed;
    rpc->postponed = (struct buffer){0};
    rpc->input.events = POLLIN;
    if (rpc->input.loop)
        rpc_receive(rpc, postponed.data, postponed.length);
}

void rpc_open(struct rpc *rpc, struct loop *loop, int input, int output,
              const struct rpc_handler *handler, void *owner)
{
    *rpc = (struct rpc){.omits_unknown_ids = true, .handler = handler, .owner = owner};
    async_writer_open(&rpc->output, loop, output, on_drained, rpc);
    if (input >= 0)
        watch_start(&rpc->input, loop, input, POLLIN, on_readable, rpc);
}

void rpc_close(struct rpc *rpc)
{
    while (rpc->waiting)
        abandon(rpc->requests);
    watch_stop(&rpc->input);
    async_writer_close(&rpc->output);
    buffer_free(&rpc->postponed);
    buffer_free(&rpc->line);
}
