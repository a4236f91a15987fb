/* Output that sbxrun writes to the caller's descriptors on the command's behalf. */
#pragma once

#include "job/result.h"
#include "policy.h"
#include "util/async_writer.h"

/* Holds what is written to a regular file to --file-size, as it would be for the command itself. */
void caller_output_limit(struct async_writer *writer, const struct policy *policy);
/* Fails the result if the writer broke, unless that was only because its reader had gone. */
void caller_output_note_loss(const struct async_writer *writer, struct result *result);
