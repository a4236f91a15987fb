#include "base/json_compare.h"

#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

static char *canonical_text(const struct json *value);

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct strlist canonical_children(const struct json *parent, bool sorted)
{
    struct strlist texts = {0};
    JSON_EACH (child, parent) {
        struct buffer text = {0};
        AUTO_FREE char *value = canonical_text(child);
        json_put_raw(&text, child->key, value, strlen(value));
        strlist_add_owned(&texts, buffer_take(&text));
    }
    if (sorted && texts.count)
        qsort(texts.items, texts.count, sizeof *texts.items, compare_texts);
    return texts;
}

/* The same for equal values, and for no others. */
static char *canonical_text(const struct json *value)
{
    struct buffer text = {0};
    int64_t integer;
    if (json_integer(value, &integer)) {
        buffer_printf(&text, "%" PRId64, integer);
    } else if (value->type == JSON_NUMBER) {
        buffer_printf(&text, "%.19g", value->number);
    } else if (value->type == JSON_STRING) {
        json_put_bytes(&text, NULL, value->string, value->length);
    } else if (value->type == JSON_ARRAY || value->type == JSON_OBJECT) {
        AUTO_STRLIST struct strlist parts = canonical_children(value, value->type == JSON_OBJECT);
        buffer_add_char(&text, value->raw[0]);
        STRLIST_EACH (part, &parts)
            buffer_printf(&text, "%s%s", text.length > 1 ? "," : "", part);
        buffer_add_char(&text, value->raw[value->raw_length - 1]);
    } else {
        buffer_add(&text, value->raw, value->raw_length);
    }
    return buffer_take(&text);
}

bool json_matches(const struct json *value, const struct json *first, bool and_later)
{
    AUTO_FREE char *text = canonical_text(value);
    for (const struct json *other = first; other; other = and_later ? other->next : NULL) {
        AUTO_FREE char *other_text = canonical_text(other);
        if (strcmp(text, other_text) == 0)
            return true;
    }
    return false;
}

bool json_has_repeats(const struct json *array)
{
    AUTO_STRLIST struct strlist items = canonical_children(array, true);
    for (size_t i = 1; i < items.count; i++)
        if (strcmp(items.items[i - 1], items.items[i]) == 0)
            return true;
    return false;
}
