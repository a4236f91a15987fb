#include "serve/schema.h"

#include <string.h>

static bool has_type(const struct json *value, const char *type)
{
    static const char *const names[] = {"null", "boolean", "number", "string", "array", "object"};
    int64_t integer;
    return strcmp(type, "integer") == 0 ? json_integer(value, &integer)
                                        : strcmp(type, names[value->type]) == 0;
}

static int check_range(const struct json *schema, const char *least_key, const char *most_key,
                       double amount, const char *unit, struct error *error)
{
    const struct json *least = json_get(schema, least_key), *most = json_get(schema, most_key);
    if (least && amount < least->number)
        return fail(error, "expected at least %.*s%s", (int)least->raw_length, least->raw, unit);
    if (most && amount > most->number)
        return fail(error, "expected at most %.*s%s", (int)most->raw_length, most->raw, unit);
    return 0;
}

static int check_string(const struct json *schema, const struct json *value, struct error *error)
{
    const struct json *choices = json_get(schema, "enum");
    JSON_EACH (choice, choices)
        if (json_text(value) && strcmp(choice->string, value->string) == 0)
            return 0;
    if (choices)
        return fail(error, "expected one of %.*s", (int)choices->raw_length, choices->raw);
    return check_range(schema, "minLength", "maxLength", (double)value->length, " character",
                       error);
}

static int check_array(const struct json *schema, const struct json *value, struct error *error)
{
    if (check_range(schema, "minItems", "maxItems", (double)value->length, " item(s)", error) < 0)
        return -1;
    size_t index = 0;
    JSON_EACH (item, value) {
        if (schema_check(json_get(schema, "items"), item, error) < 0)
            return fail_context(error, "item %zu", index);
        index++;
    }
    return 0;
}

static int refuse_unknown(const struct json *properties, const char *key, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    JSON_EACH (property, properties)
        buffer_printf(&known, "%s%s", known.length ? ", " : "", property->key);
    return fail(error, "unknown argument \"%.60s\" (known: %s)", key,
                known.length ? known.data : "none");
}

static int check_object(const struct json *schema, const struct json *value, struct error *error)
{
    const struct json *properties = json_get(schema, "properties");
    const struct json *others = json_get(schema, "additionalProperties");
    JSON_EACH (member, value) {
        const struct json *rule = json_get(properties, member->key);
        if (!rule && others && others->type == JSON_BOOL)
            return refuse_unknown(properties, member->key, error);
        if (rule && member->type == JSON_NULL)
            continue;
        if (schema_check(rule ? rule : others, member, error) < 0)
            return fail_context(error, "%.60s", member->key);
    }
    JSON_EACH (key, json_get(schema, "required"))
        if (!json_get(value, key->string) || json_get(value, key->string)->type == JSON_NULL)
            return fail(error, "the argument \"%s\" is missing", key->string);
    return 0;
}

int schema_check(const struct json *schema, const struct json *value, struct error *error)
{
    const char *type = json_text(json_get(schema, "type"));
    if (!type)
        return 0;
    if (!has_type(value, type))
        return fail(error, "expected %s %s", strchr("aio", *type) ? "an" : "a", type);
    switch (value->type) {
    case JSON_NUMBER:
        return check_range(schema, "minimum", "maximum", value->number, "", error);
    case JSON_STRING:
        return check_string(schema, value, error);
    case JSON_ARRAY:
        return check_array(schema, value, error);
    case JSON_OBJECT:
        return check_object(schema, value, error);
    default:
        return 0;
    }
}
