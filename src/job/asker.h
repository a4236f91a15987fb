/* Where the questions of --ask go. A process serves at most one person, so it has one asker: the
 * terminal, an MCP client, or a session daemon that passes the question on to one of those. */
#pragma once

#include "proxy/proxy_protocol.h"

/* Takes over `socket`, which hangs up if the question is withdrawn. Closing it is no answer. */
typedef void question_handler(void *owner, const struct destination *destination, int socket);

/* NULL for nobody. */
void question_set_asker(question_handler *ask, void *owner);
bool question_has_asker(void);
void question_deliver(const struct destination *destination, int socket);
/* Closes the socket. */
void question_answer(int *socket, enum answer answer);
