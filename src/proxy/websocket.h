/* Just enough of WebSocket (RFC 6455, section 5.2) to find where a server's frames end. */
#pragma once

#include "util/buffer.h"

#include <stdint.h>
#include <sys/types.h>

/* The length of the frame's header at the start of `in`, 0 if more is needed, or -1 if the payload
 * would not be plain: it is masked, as only a client's may be, or an extension has changed it. */
ssize_t websocket_parse_header(const struct buffer *in, uint64_t *payload_length);
