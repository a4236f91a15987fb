/* Further requests to the session daemon. These take only a session from session_join(). */
#pragma once

#include "session/control_socket.h"
#include "session/session.h"

/* `fd` may be -1. A failure ends the session. */
void session_send(struct session *session, uint32_t type, const void *body, size_t length, int fd);
/* Waits for the answer to what was sent. A refusal is an error. */
int session_await(struct session *session, struct message *answer, struct error *error);
/* The same for an answer of CONTROL_STATUS. */
int session_await_json(struct session *session, struct buffer *json, struct error *error);
/* Waits until the daemon has handled all that was sent, but not for ever. */
void session_sync(struct session *session);
