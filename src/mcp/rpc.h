/* The server's side of JSON-RPC 2.0, one message a line. Requests are answered in any order. */
#pragma once

#include "json.h"
#include "util/async_writer.h"

#define RPC_MAX_MESSAGE (16U << 20)
/* Of a line that is sent. Clients give up on longer ones, and drop the connection. */
#define RPC_MAX_REPLY (8U << 20)
#define RPC_MAX_WAITING 1024

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
};

/* Lives until it is answered or cancelled. */
struct request {
    const char *method;
    const cJSON *params; /* an object, or NULL */
    /* A handler that answers later sets these. `abandon` is called instead of an answer. */
    void (*abandon)(void *state);
    void *state;

    struct rpc *rpc;
    const cJSON *id;
    struct exchange *exchange;
    struct request *next;

    /* See request_suspend(). */
    int64_t suspension;                      /* 0 unless the client has been told to come back */
    struct request *successor, *predecessor; /* the request with which it has, and the reverse */
    struct buffer result;                    /* if that is ready before the client is back */
};

struct rpc_handler {
    void (*request)(void *owner, struct request *request);
    void (*notification)(void *owner, const char *method, const cJSON *params);
    /* To rpc_request(). `result` is NULL for an error. */
    void (*response)(void *owner, const cJSON *id, const cJSON *result);
    /* The input has ended, or the output has no reader. It may close the connection. */
    void (*hung_up)(void *owner);
};

struct rpc {
    bool accepts_batches;
    bool omits_unknown_ids; /* JSON-RPC itself makes them null */
    size_t waiting;

    const struct rpc_handler *handler;
    void *owner;
    struct watch input;
    struct async_writer output;
    struct buffer line;
    struct buffer postponed; /* input that waits for the client to take its answers */
    bool skipping;           /* the rest of a line that is too long */
    struct request *requests;
};

/* Borrows the descriptors. With an `input` of -1, bytes come only from rpc_receive(). */
void rpc_open(struct rpc *rpc, struct loop *loop, int input, int output,
              const struct rpc_handler *handler, void *owner);
void rpc_receive(struct rpc *rpc, const char *bytes, size_t length);
/* Abandons the waiting request with this id, if there is one. */
void rpc_cancel(struct rpc *rpc, const cJSON *id);
void rpc_notify(struct rpc *rpc, const char *method, const struct buffer *params);
void rpc_request(struct rpc *rpc, int64_t id, const char *method, const struct buffer *params);
/* Abandons every waiting request. */
void rpc_close(struct rpc *rpc);

/* Whether `value` can name a request: a string or an integer. */
bool rpc_is_id(const cJSON *value);

/* How many bytes its result may have. The requests of a batch share the room. */
size_t request_room(const struct request *request);
/* Each of these frees the request. `data` may be NULL. What has no room becomes a short error. */
void request_answer(struct request *request, const struct buffer *result);
void request_fail(struct request *request, int code, const char *message,
                  const struct buffer *data);

/* Answers with `result` for now, unseen by the request's handler, whose own answer will go to the
 * request that resumes it under `number`. Returns false if this request cannot be suspended. */
bool request_suspend(struct request *request, const struct buffer *result, int64_t number);
/* Returns false, and leaves `request` alone, if nothing is suspended under `number`. */
bool request_resume(struct request *request, int64_t number);
/* The request on which the client is waiting for this one's answer, or NULL. */
const struct request *request_awaited(const struct request *request);
