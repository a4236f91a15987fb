/* The part of the filter for a keeper that makes the command's sockets. */
#pragma once

#include "util/buffer.h"

/* Appends a program for the calls that the filter so far allows. `traits` are its enum
 * filter_trait. */
void filter_add_socket_calls(unsigned traits, struct buffer *code);
