#include "policy/policy_json.h"

#include "policy/manifest.h"
#include "policy/variables.h"
#include "util/memory.h"
#include "util/spelling.h"
#include "util/text.h"

#include <string.h>

/* For editors and for people. */
#define NOTE_KEYS "$schema description"

/* A value as a flag's operand would spell it, or NULL. */
static char *spell(const struct option *option, const cJSON *value, struct error *error)
{
    int64_t whole;
    if (option->shape == SHAPE_SWITCH) {
        if (value->type & JSON_BOOLEAN)
            return copy_string(value->type == cJSON_True ? "true" : "false");
        fail(error, "expected true or false, without quotes");
    } else if (json_text(value)) {
        return copy_string(value->valuestring);
    } else if (value->type == cJSON_String) {
        fail(error, "a string holds \\u0000 (remove it)");
    } else if (value->type != cJSON_Number || !option->type->json_number) {
        fail(error, "expected a string%s, found %.*s",
             option->type->json_number ? " or a number" : "",
             (int)strnlen(json_raw(value),
                          json_raw_length(value) < 40 ? json_raw_length(value) : 40),
             json_raw(value));
    } else if (json_integer(value, &whole)) {
        return format_string("%lld", (long long)whole);
    } else {
        /* Written out, with no exponent. */
        return format_string(value->valuedouble >= 1e-4 ? "%.15g" : "%.12f", value->valuedouble);
    }
    return NULL;
}

static int read_single(struct settings *settings, const struct option *option, const cJSON *value,
                       struct error *error)
{
    AUTO_FREE char *word = spell(option, value, error);
    AUTO_STRLIST struct strlist words = {0};
    if (!word || path_variables_expand(settings->variables, option, word, &words, error) < 0)
        return -1;
    STRLIST_EACH (each, &words)
        if (settings_set(settings, option, (const char *[]){each}, error) < 0)
            return -1;
    return 0;
}

static int read_pair(struct settings *settings, const struct option *option, const cJSON *pair,
                     struct error *error)
{
    if (pair->type != cJSON_Array || json_length(pair) != 2 || !json_text(pair->child) ||
        !json_text(pair->child->next))
        return fail(error, "expected a list of pairs (write [[\"SRC\", \"DEST\"]])");
    AUTO_STRLIST struct strlist words = {0};
    JSON_EACH (side, pair)
        if (path_variables_expand(settings->variables, option, side->valuestring, &words, error) <
            0)
            return -1;
    return settings_set(settings, option, (const char *const *)words.items, error);
}

/* A member of "env": {"NAME": "VALUE"}. */
static int read_variable(struct settings *settings, const struct option *option,
                         const cJSON *member, struct error *error)
{
    if (!json_text(member) || strchr(member->string, '='))
        return fail(error, "\"%.60s\": expected a variable's name and a string", member->string);
    AUTO_FREE char *assignment = format_string("%s=%s", member->string, member->valuestring);
    return settings_set(settings, option, (const char *[]){assignment}, error);
}

/* Moves `*place` to the entry at fault. */
static int read_list(struct settings *settings, const struct option *option, const cJSON **place,
                     struct error *error)
{
    const cJSON *list = *place;
    __typeof__(read_single) *read_entry = option->shape == SHAPE_PAIRS ? read_pair : read_single;
    if (list->type == cJSON_Object && option->type == &assignment_type)
        read_entry = read_variable;
    else if (list->type != cJSON_Array)
        return read_entry(settings, option, list, error);
    JSON_EACH (entry, list)
        if (read_entry(settings, option, *place = entry, error) < 0)
            return -1;
    return 0;
}

/* Writes a value of a tool's policy with its variables expanded. Moves `*place` on failure. */
static int put_expanded(struct buffer *out, const char *key, const cJSON **place,
                        const struct option *option, const struct path_variables *variables,
                        struct error *error)
{
    const cJSON *value = *place;
    AUTO_STRLIST struct strlist words = {0};
    if (option && value->type == cJSON_Array) {
        json_begin_array(out, key);
        JSON_EACH (entry, value)
            if (*place = entry, put_expanded(out, NULL, place, option, variables, error) < 0)
                return -1;
        json_end_array(out);
    } else if (!option || !json_text(value)) {
        json_put_value(out, key, value);
    } else if (path_variables_expand(variables, option, value->valuestring, &words, error) < 0) {
        return -1;
    } else if (key && words.count > 1) {
        json_put_strings(out, key, &words);
    } else {
        STRLIST_EACH (word, &words)
            json_put_string(out, key, word);
    }
    return 0;
}

/* A tool's policy is read again when the tool is called, by when its file is forgotten. */
static int put_tool(struct buffer *out, const cJSON *tool, const cJSON **place,
                    const struct path_variables *variables, struct error *error)
{
    json_begin_object(out, NULL);
    JSON_EACH (member, tool) {
        if (strcmp(member->string, "policy") != 0) {
            json_put_value(out, member->string, member);
            continue;
        }
        json_begin_object(out, "policy");
        JSON_EACH (item, member)
            if (*place = item, put_expanded(out, item->string, place, option_by_key(item->string),
                                            variables, error) < 0)
                return -1;
        json_end_object(out);
    }
    json_end_object(out);
    return 0;
}

static int read_definitions(struct settings *settings, const struct option *option,
                            const cJSON **place, struct error *error)
{
    const cJSON *value = *place;
    if ((option->shape == SHAPE_TOOLS ? tools_check : languages_check)(place, error) < 0)
        return -1;
    AUTO_BUFFER struct buffer text = {0};
    if (json_length(value) && option->shape == SHAPE_TOOLS && settings->variables) {
        json_begin_array(&text, NULL);
        JSON_EACH (tool, value)
            if (put_tool(&text, tool, place, settings->variables, error) < 0)
                return -1;
        json_end_array(&text);
    } else if (json_length(value)) {
        json_put_value(&text, NULL, value);
    }
    OPTION_FIELD(char *, &settings->values, option) = text.length ? buffer_take(&text) : NULL;
    return 0;
}

static int read_value(struct settings *settings, const struct option *option, const cJSON **place,
                      struct error *error)
{
    settings->given[option - options] = true;
    if (option->shape == SHAPE_LIST || option->shape == SHAPE_PAIRS)
        return read_list(settings, option, place, error);
    if (option_arity(option) >= 0)
        return read_single(settings, option, *place, error);
    return read_definitions(settings, option, place, error);
}

static int unknown_key(const char *key, const char *other_keys, struct error *error)
{
    fail(error, "unknown key \"%.60s\"", key);
    if (strcmp(key, "extends") == 0)
        return fail_hint(error, "only a policy file can extend another");
    const struct option *flag = option_by_name(key);
    if (flag && flag->role != ROLE_POLICY)
        return fail_hint(error, "--%s is a flag, not a policy key", key);

    AUTO_STRLIST struct strlist known = {0};
    strlist_split(&known, other_keys, " ");
    POLICY_OPTION_EACH (option)
        strlist_add(&known, option_key(option).text);
    struct spelling spelling = {.typed = key};
    STRLIST_EACH (candidate, &known)
        spelling_consider(&spelling, candidate);
    if (!spelling.best)
        return fail_hint(error, "sbxrun --print-policy shows every policy key");
    return fail_hint(
        error, "%sdid you mean \"%s\"?",
        spelling.distance ? "" : "keys are in lower case, with underscores: ", spelling.best);
}

int settings_read_at(struct settings *settings, const cJSON **place, const char *other_keys,
                     struct error *error)
{
    const cJSON *object = *place;
    if (object->type != cJSON_Object)
        return fail(error, "a policy is a JSON object (such as {\"timeout\": \"10s\"})");
    JSON_EACH (member, object) {
        if (is_among(member->string, NOTE_KEYS) || is_among(member->string, other_keys))
            continue;
        *place = member;
        const struct option *option = option_by_key(member->string);
        if (!option)
            return unknown_key(member->string, other_keys, error);
        if (member->type != cJSON_NULL && read_value(settings, option, place, error) < 0)
            return fail_context(error, "%s", member->string);
    }
    return 0;
}

int policy_read(struct policy *policy, const char *text, size_t length, struct error *error)
{
    *policy = (struct policy){0};
    AUTO_SETTINGS struct settings settings = {0};
    AUTO_JSON cJSON *document = json_parse_with_comments(text, length, error);
    const cJSON *place = document;
    if (!document)
        return -1;
    if (settings_read_at(&settings, &place, "", error) < 0)
        return json_fail_at(error, text, json_offset(place));
    return settings_resolve(&settings, policy, error);
}
