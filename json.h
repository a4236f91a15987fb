/* Reading and writing JSON.
 *
 * A document is a tree of cJSON's own nodes. Read `type`, `child`, `next`, `valuedouble`,
 * `valuestring` and `string` (a member's key, not its value) directly, and change nothing. The
 * library is loaded by the first json_parse(), so its functions cannot be called by name. */
#pragma once

#include "util/buffer.h"
#include "util/strlist.h"

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#define JSON_MAX_DEPTH 64
#define JSON_MAX_VALUES 500000

/* A mask for `type`. */
#define JSON_BOOLEAN (cJSON_False | cJSON_True)

#define AUTO_JSON __attribute__((cleanup(json_free_indirect)))
#define JSON_EACH(item, parent)                                                                    \
    for (const cJSON *(item) = (parent) ? (parent)->child : NULL; (item); (item) = (item)->next)

/* Returns a tree that holds its own copy of `text`, or NULL and "line N, column N: cause". */
cJSON *json_parse(const char *text, size_t length, struct error *error);
/* The same for a file that people edit, which may have C's comments and trailing commas. They are
 * spaces in what json_raw() gives. */
cJSON *json_parse_with_comments(const char *text, size_t length, struct error *error);
/* Puts the line and column of `offset` before what `error` says. Columns count characters. */
int json_fail_at(struct error *error, const char *text, size_t offset);
/* Whether `text` is JSON by RFC 8259 alone, doubled keys and all. Builds nothing. */
bool json_is_valid(const char *text, size_t length);
void json_free(cJSON *root);
void json_free_indirect(cJSON **root);

/* What cJSON does not record. These take only nodes that json_parse() made. */
/* The number of children, or the bytes of a `valuestring`, which may hold NULs. Else 0. */
size_t json_length(const cJSON *value);
/* The value exactly as written, with no NUL after it. */
const char *json_raw(const cJSON *value);
size_t json_raw_length(const cJSON *value);
unsigned json_line(const cJSON *value);
/* Where a value, and a member's key, begin in the text. */
size_t json_offset(const cJSON *value);
size_t json_key_offset(const cJSON *member);
/* The json_length() members in the order of their keys. The caller frees the array. */
const cJSON **json_sorted_members(const cJSON *object);

/* These take NULL or a value of another type, and then return NULL or false. */
const cJSON *json_get(const cJSON *object, const char *key);
/* A string with no NUL in it. */
const char *json_text(const cJSON *value);
bool json_integer(const cJSON *value, int64_t *integer);

/* Writing appends compact JSON to a buffer and places the commas itself. `key` is NULL for an item
 * of an array and for a value on its own. */
void json_begin_object(struct buffer *out, const char *key);
void json_end_object(struct buffer *out);
void json_begin_array(struct buffer *out, const char *key);
void json_end_array(struct buffer *out);
/* Invalid UTF-8 becomes U+FFFD. */
void json_put_bytes(struct buffer *out, const char *key, const char *bytes, size_t length);
/* NULL gives null. */
void json_put_string(struct buffer *out, const char *key, const char *text);
void json_put_strings(struct buffer *out, const char *key, const struct strlist *list);
void json_put_int(struct buffer *out, const char *key, int64_t value);
void json_put_bool(struct buffer *out, const char *key, bool value);
/* Valid JSON as it is, less the white space between tokens. With no key it may also be members. */
void json_put_raw(struct buffer *out, const char *key, const char *text, size_t length);
/* A parsed value, as json_put_raw() writes its text. */
void json_put_value(struct buffer *out, const char *key, const cJSON *value);
/* Lays compact JSON out for people. */
void json_indent(struct buffer *out, const char *text, size_t length);
