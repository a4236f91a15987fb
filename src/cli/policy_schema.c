#include "cli/mode_print.h"

#include "json.h"
#include "policy/manifest.h"
#include "policy/settings.h"

/* Every key may also be null, which counts as absent. */
static void put_types(struct buffer *out, const char *names)
{
    AUTO_STRLIST struct strlist types = {0};
    strlist_split(&types, names, " ");
    strlist_add(&types, "null");
    json_put_strings(out, "type", &types);
}

static void put_choices(struct buffer *out, const struct value_type *type)
{
    json_begin_array(out, "enum");
    for (const char *const *choice = type->choices; *choice; choice++)
        json_put_string(out, NULL, *choice);
    json_put_string(out, NULL, NULL);
    json_end_array(out);
}

/* An editor offers the examples, and takes the name of one of the caller's own too. */
static void put_preset(struct buffer *out)
{
    put_types(out, "string");
    json_put_string(out, "pattern", "^[A-Za-z0-9][A-Za-z0-9_.-]*$");
    json_begin_array(out, "examples");
    for (const char *const *choice = preset_type.choices; *choice; choice++)
        json_put_string(out, NULL, *choice);
    json_end_array(out);
}

static void put_entry(struct buffer *out, const char *key, const struct value_type *type)
{
    static const char either[] = "[\"string\",\"integer\"]";
    json_begin_object(out, key);
    if (type->json_number)
        json_put_raw(out, "type", either, sizeof either - 1);
    else
        json_put_string(out, "type", "string");
    json_put_int(out, "minLength", 1);
    json_end_object(out);
}

static void put_list(struct buffer *out, const struct option *option)
{
    if (option->type == &assignment_type) {
        put_types(out, "array object string");
        json_begin_object(out, "additionalProperties");
        json_put_string(out, "type", "string");
        json_end_object(out);
    } else {
        put_types(out, option->type->json_number ? "array string integer" : "array string");
    }
    put_entry(out, "items", option->type);
    json_put_int(out, "maxItems", POLICY_MAX_LIST);
}

static void put_pairs(struct buffer *out, const struct option *option)
{
    put_types(out, "array");
    json_begin_object(out, "items");
    json_put_string(out, "type", "array");
    put_entry(out, "items", option->type);
    json_put_int(out, "minItems", 2);
    json_put_int(out, "maxItems", 2);
    json_end_object(out);
    json_put_int(out, "maxItems", POLICY_MAX_LIST);
}

static void put_definitions(struct buffer *out, bool are_tools)
{
    put_types(out, are_tools ? "array" : "object");
    json_begin_object(out, are_tools ? "items" : "additionalProperties");
    (are_tools ? tool_put_schema : language_put_schema)(out);
    json_end_object(out);
    json_put_int(out, are_tools ? "maxItems" : "maxProperties", MANIFEST_MAX_ENTRIES);
}

static void put_value(struct buffer *out, const struct option *option)
{
    switch (option->shape) {
    case SHAPE_SWITCH:
        put_types(out, "boolean");
        break;
    case SHAPE_CHOICE:
        if (option->type == &preset_type)
            put_preset(out);
        else
            put_choices(out, option->type);
        break;
    case SHAPE_NUMBER:
        put_types(out, "number string");
        json_put_int(out, option->type->least ? "exclusiveMinimum" : "minimum", 0);
        json_put_string(out, "pattern", option->type->pattern);
        break;
    case SHAPE_TEXT:
        put_types(out, "string");
        json_put_int(out, "minLength", 1);
        break;
    case SHAPE_LIST:
        put_list(out, option);
        break;
    case SHAPE_PAIRS:
        put_pairs(out, option);
        break;
    default:
        put_definitions(out, option->shape == SHAPE_TOOLS);
    }
}

static void put_note(struct buffer *out, const char *key, const char *description)
{
    json_begin_object(out, key);
    json_put_string(out, "description", description);
    json_end_object(out);
}

static void put_extends(struct buffer *out)
{
    json_begin_object(out, "extends");
    json_put_string(out, "description", "the presets or policy files that this one builds on");
    put_types(out, "array string");
    put_entry(out, "items", &path_type);
    json_end_object(out);
}

void describe_schema(struct buffer *out)
{
    json_begin_object(out, NULL);
    json_put_string(out, "$schema", "https://json-schema.org/draft/2020-12/schema");
    json_put_string(out, "title", "sbxrun policy");
    json_put_string(out, "description", "What a sandboxed command may use. See sbxrun-policy(5).");
    json_put_bool(out, "allowComments", true); /* for the editors that know these two */
    json_put_bool(out, "allowTrailingCommas", true);
    json_put_string(out, "type", "object");
    json_begin_object(out, "properties");
    put_note(out, "$schema", "where an editor finds this schema; ignored");
    put_note(out, "description", "a note for people; ignored");
    put_extends(out);
    POLICY_OPTION_EACH (option) {
        AUTO_BUFFER struct buffer description = {0};
        if (option->operand)
            buffer_printf(&description, "%s: ", option->operand);
        buffer_add_string(&description, option->help);
        json_begin_object(out, option_key(option).text);
        json_put_string(out, "description", description.data);
        put_value(out, option);
        json_end_object(out);
    }
    json_end_object(out);
    json_put_bool(out, "additionalProperties", false);
    json_end_object(out);
}
