/* Reading JSON. json/json_scan.c checks the text, cJSON builds the tree, and this file adds what
 * cJSON leaves out: it keeps no positions for error messages, holds numbers only as doubles, which
 * round large ids, ends strings at \u0000, and accepts doubled keys. */
#include "json.h"

#include "util/library.h"
#include "util/memory.h"
#include "json/json_scan.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <string.h>

#define SYMBOLS(X)                                                                                 \
    X(cJSON_ParseWithLength) X(cJSON_Delete) X(cJSON_InitHooks) X(cJSON_GetObjectItemCaseSensitive)
LAZY_LIBRARY(cjson, LIBRARY_CJSON, SYMBOLS)

/* cJSON has no field for its user's data, so its allocator leaves room after each node. */
struct annotated_node {
    cJSON node;
    char *document; /* a copy of the whole text, which the root owns */
    struct json_span span;
    size_t length;
};

static void *allocate_for_cjson(size_t size)
{
    return malloc(size == sizeof(cJSON) ? sizeof(struct annotated_node) : size);
}

static const struct annotated_node *annotated(const cJSON *value)
{
    return (const struct annotated_node *)value;
}

/* Returns the length of the string. */
static size_t restore_nuls(char *string)
{
    char *to = string;
    for (const char *from = string, *nul;; from = nul + strlen(JSON_NUL_SUBSTITUTE)) {
        nul = strstr(from, JSON_NUL_SUBSTITUTE);
        size_t length = nul ? (size_t)(nul - from) : strlen(from);
        memmove(to, from, length);
        to[length] = '\0';
        if (!nul)
            return (size_t)(to - string) + length;
        to += length + 1;
    }
}

/* Gives `value` and all within it their spans, from `span` on. Returns the first one left over. */
static const struct json_span *annotate(cJSON *value, char *document, const struct json_span *span)
{
    struct annotated_node *self = (struct annotated_node *)value;
    self->document = document;
    self->span = *span++;
    self->length = value->type == cJSON_String ? restore_nuls(value->valuestring) : 0;
    if (value->type == cJSON_Number)
        value->valuedouble = strtod(json_raw(value), NULL);
    for (cJSON *child = value->child; child; child = child->next, self->length++)
        span = annotate(child, document, span);
    return span;
}

static int compare_members(const void *left, const void *right)
{
    const cJSON *a = *(const cJSON *const *)left, *b = *(const cJSON *const *)right;
    return strcmp(a->string, b->string)
               ?: (json_raw(a) > json_raw(b)) - (json_raw(a) < json_raw(b));
}

const cJSON **json_sorted_members(const cJSON *object)
{
    const cJSON **members = reallocate(NULL, json_length(object), sizeof(cJSON *));
    size_t count = 0;
    JSON_EACH (member, object)
        members[count++] = member;
    qsort(members, count, sizeof(cJSON *), compare_members);
    return members;
}

/* Sorts, so that no choice of keys makes a large object slow. */
static int refuse_doubled_keys(const cJSON *value, const char *text, struct error *error)
{
    AUTO_FREE const cJSON **members =
        value->type == cJSON_Object ? json_sorted_members(value) : NULL;
    for (size_t i = 1; members && i < json_length(value); i++) {
        const char *key = members[i]->string;
        if (strcmp(members[i - 1]->string, key) != 0)
            continue;
        AUTO_BUFFER struct buffer quoted = {0};
        json_put_bytes(&quoted, NULL, key, strnlen(key, 80));
        fail(error, "duplicate key %s (keep one of the two)", quoted.data);
        return json_fail_at(error, text, json_key_offset(members[i]));
    }
    JSON_EACH (child, value)
        if (refuse_doubled_keys(child, text, error) < 0)
            return -1;
    return 0;
}

static cJSON *parse(const char *text, size_t length, bool allows_comments, struct error *error)
{
    __attribute__((cleanup(json_outline_free))) struct json_outline outline = {0};
    if (allows_comments)
        outline.blanked = copy_bytes(text ?: "", length);
    if (json_scan(text, length, &outline, error) < 0 || cjson_load(error) < 0)
        return NULL;
    cjson.cJSON_InitHooks(&(cJSON_Hooks){allocate_for_cjson, free});
    AUTO_JSON cJSON *root =
        cjson.cJSON_ParseWithLength(outline.sanitized.data, outline.sanitized.length);
    if (!root) {
        fail(error, "out of memory while reading JSON");
        return NULL;
    }
    annotate(root, TAKE(outline.blanked) ?: copy_bytes(text, length), outline.spans);
    return refuse_doubled_keys(root, text, error) < 0 ? NULL : TAKE(root);
}

cJSON *json_parse(const char *text, size_t length, struct error *error)
{
    return parse(text, length, false, error);
}

cJSON *json_parse_with_comments(const char *text, size_t length, struct error *error)
{
    return parse(text, length, true, error);
}

bool json_is_valid(const char *text, size_t length)
{
    struct error ignored;
    return json_scan(text, length, NULL, &ignored) == 0;
}

void json_free(cJSON *root)
{
    if (!root)
        return;
    free(annotated(root)->document);
    cjson.cJSON_Delete(root);
}

void json_free_indirect(cJSON **root)
{
    json_free(*root);
}

size_t json_length(const cJSON *value)
{
    return annotated(value)->length;
}

const char *json_raw(const cJSON *value)
{
    return annotated(value)->document + annotated(value)->span.start;
}

size_t json_raw_length(const cJSON *value)
{
    return annotated(value)->span.length;
}

unsigned json_line(const cJSON *value)
{
    return annotated(value)->span.line;
}

size_t json_offset(const cJSON *value)
{
    return annotated(value)->span.start;
}

size_t json_key_offset(const cJSON *member)
{
    return annotated(member)->span.key_start;
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    bool is_object = object && object->type == cJSON_Object;
    return is_object ? cjson.cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_text(const cJSON *value)
{
    bool is_text =
        value && value->type == cJSON_String && strlen(value->valuestring) == json_length(value);
    return is_text ? value->valuestring : NULL;
}

bool json_integer(const cJSON *value, int64_t *integer)
{
    if (!value || value->type != cJSON_Number)
        return false;
    char *end;
    errno = 0;
    int64_t whole = strtoll(json_raw(value), &end, 10);
    if (end != json_raw(value) + json_raw_length(value)) {
        /* Such as 2.0 or 1e3: whole as long as a double holds it exactly. */
        if (value->valuedouble <= -0x1p53 || value->valuedouble >= 0x1p53)
            return false;
        whole = (int64_t)value->valuedouble;
        if ((double)whole != value->valuedouble)
            return false;
    } else if (errno) {
        return false;
    }
    *integer = whole;
    return true;
}
