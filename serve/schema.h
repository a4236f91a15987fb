/* As much of JSON Schema as the built-in tools' input schemas use: type, enum, minimum, maximum,
 * minLength, minItems, maxItems, items, properties, required and additionalProperties. */
#pragma once

#include "json.h"

/* The error names the part of `value` that is at fault. A null property counts as absent. */
int schema_check(const struct json *schema, const struct json *value, struct error *error);
