/* Whatever reads as a policy is written in a form that reads back the same. */
#include "job/policy_tool.h"
#include "job/snippet.h"
#include "policy/import_srt.h"
#include "policy/policy_json.h"
#include "policy/policy_write.h"
#include "util/encoding.h"

#include <assert.h>
#include <string.h>

static void use_definitions(const struct policy *policy, const struct buffer *code)
{
    struct error error;
    AUTO_TOOLSET struct toolset toolset = {0};
    assert(toolset_load(&toolset, policy, &error) == 0);
    AUTO_STRLIST struct strlist names = {0};
    snippet_languages(policy, &names);
    STRLIST_EACH (name, &names) {
        AUTO_SNIPPET struct snippet snippet = {0};
        struct job_spec spec = {.policy = policy};
        assert(snippet_prepare(&snippet, &spec, name, code->data, code->length, NULL, &error) == 0);
    }
}

static void import(const struct buffer *text)
{
    struct error error;
    AUTO_JSON cJSON *settings = json_parse_with_comments(text->data, text->length, &error);
    AUTO_BUFFER struct buffer imported = {0};
    AUTO_STRLIST struct strlist notes = {0};
    if (settings && import_srt(settings, &imported, &notes, &error) == 0)
        assert(json_is_valid(imported.data, imported.length));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    AUTO_BUFFER struct buffer text = {0}, first = {0}, second = {0};
    AUTO_POLICY struct policy policy = {0}, again = {0};
    buffer_add(&text, data, size);
    if (convert_to_utf8(&text, &error) < 0)
        return 0;
    import(&text);
    if (policy_read(&policy, text.data, text.length, &error) < 0)
        return 0;
    policy_write(&first, NULL, &policy);
    assert(policy_read(&again, first.data, first.length, &error) == 0);
    policy_write(&second, NULL, &again);
    assert(strcmp(first.data, second.data) == 0);
    use_definitions(&policy, &text);
    return 0;
}
