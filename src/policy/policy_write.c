#include "policy/policy_write.h"

#include "json.h"
#include "util/text.h"

#include <string.h>

static void put_number(struct buffer *out, const char *key, const struct option *option,
                       uint64_t number)
{
    struct quantity spelled = option->type->write_number(number);
    if (number == UNLIMITED && option->type->most)
        json_put_string(out, key, NULL);
    else if (spelled.text[strspn(spelled.text, "0123456789.")])
        json_put_string(out, key, spelled.text);
    else
        json_put_raw(out, key, spelled.text, strlen(spelled.text));
}

static void put_pairs(struct buffer *out, const char *key, const struct strlist *list)
{
    json_begin_array(out, key);
    for (size_t i = 0; i < list->count; i += 2) {
        json_begin_array(out, NULL);
        json_put_string(out, NULL, list->items[i]);
        json_put_string(out, NULL, list->items[i + 1]);
        json_end_array(out);
    }
    json_end_array(out);
}

/* What --ro-try and --rw-try granted is written under their own keys alone. */
static void put_list(struct buffer *out, const char *key, const struct policy *policy,
                     const struct strlist *list)
{
    const struct strlist *tried = list == &policy->ro   ? &policy->ro_try
                                  : list == &policy->rw ? &policy->rw_try
                                                        : NULL;
    json_begin_array(out, key);
    STRLIST_EACH (entry, list)
        if (!tried || !strlist_has(tried, entry))
            json_put_string(out, NULL, entry);
    json_end_array(out);
}

void policy_write_value(struct buffer *out, const char *key, const struct policy *policy,
                        const struct option *option)
{
    const void *field = &OPTION_FIELD(char, policy, option);
    switch (option->shape) {
    case SHAPE_SWITCH:
        json_put_bool(out, key, *(const bool *)field);
        break;
    case SHAPE_CHOICE:
        json_put_string(out, key, option->type->choices[*(const int *)field]);
        break;
    case SHAPE_NUMBER:
        put_number(out, key, option, *(const uint64_t *)field);
        break;
    case SHAPE_TEXT:
        json_put_string(out, key, *(char *const *)field);
        break;
    case SHAPE_LIST:
        put_list(out, key, policy, field);
        break;
    case SHAPE_PAIRS:
        put_pairs(out, key, field);
        break;
    default: {
        const char *text = *(char *const *)field ?: option->shape == SHAPE_TOOLS ? "[]" : "{}";
        json_put_raw(out, key, text, strlen(text));
    }
    }
}

void policy_write(struct buffer *out, const char *key, const struct policy *policy)
{
    json_begin_object(out, key);
    POLICY_OPTION_EACH (option) {
        /* An empty list would allow no program at all. */
        if (option->offset == offsetof(struct policy, allow_exec) && !policy->allow_exec_given)
            json_put_string(out, option_key(option).text, NULL);
        else
            policy_write_value(out, option_key(option).text, policy, option);
    }
    json_end_object(out);
}

void settings_write(struct buffer *out, const char *key, const struct settings *settings)
{
    json_begin_object(out, key);
    POLICY_OPTION_EACH (option)
        if (settings->given[option - options])
            policy_write_value(out, option_key(option).text, &settings->values, option);
    json_end_object(out);
}

static bool is_utf8(const char *text)
{
    return !text || utf8_is_valid(text, strlen(text));
}

int policy_check_writable(const struct policy *policy, struct error *error)
{
    POLICY_OPTION_EACH (option) {
        bool writable =
            option->shape != SHAPE_TEXT || is_utf8(OPTION_FIELD(char *, policy, option));
        if (option->shape == SHAPE_LIST || option->shape == SHAPE_PAIRS)
            STRLIST_EACH (entry, &OPTION_FIELD(struct strlist, policy, option))
                writable = writable && is_utf8(entry);
        if (!writable)
            return fail(error, "--%s: a JSON policy cannot hold a value that is not UTF-8",
                        option->name);
    }
    return 0;
}
