/* Additions to the filter, for a host on which the keeper cannot examine every call. */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>

/* `code` is the whole filter so far, and `traits` are its enum filter_trait. */
void filter_add_unmediated(unsigned traits, bool has_fixed_cpus, struct buffer *code);
