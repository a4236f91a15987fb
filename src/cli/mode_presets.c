/* --list-presets. */
#include "cli/modes.h"

#include "cli/report.h"
#include "json.h"
#include "policy/own_presets.h"
#include "policy/policy_files.h"
#include "policy/presets.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>

struct listing {
    const char *default_name;
    struct buffer json, text;
};

/* `path` is NULL for a built-in preset, and `problem` for one that can be used. */
static void add(struct listing *listing, const char *name, const char *path,
                const char *description, const char *problem)
{
    bool is_default = !problem && strcmp(name, listing->default_name) == 0;
    json_begin_object(&listing->json, NULL);
    json_put_string(&listing->json, "name", name);
    json_put_bool(&listing->json, "default", is_default);
    json_put_string(&listing->json, "path", path);
    json_put_string(&listing->json, "description", description);
    json_put_string(&listing->json, "error", problem);
    json_end_object(&listing->json);
    const char *note = problem ?: description ?: path ?: "";
    buffer_printf(&listing->text, "%-12s %s", name, problem ? "error: " : "");
    text_add_printable(&listing->text, note, strlen(note), "");
    buffer_add_string(&listing->text, is_default ? " (the default)\n" : "\n");
}

static int try_preset(const char *name, struct error *error)
{
    AUTO_SETTINGS struct settings settings = {0}, no_flags = {0};
    AUTO_POLICY struct policy policy = {0};
    struct policy_sources sources = {name, NULL, &(struct strlist){0}, &no_flags};
    if (preset_is_built_in(name))
        return fail(error, "a built-in preset has this name (rename the file)");
    return settings_load(&settings, &sources, error) ?: settings_resolve(&settings, &policy, error);
}

static void add_own(struct listing *listing, const char *directory, const char *name)
{
    struct error error, ignored;
    AUTO_FREE char *path = own_preset_path(directory, name);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *root = policy_file_load(path, &text, &ignored) == 0
                                ? json_parse_with_comments(text.data, text.length, &ignored)
                                : NULL;
    add(listing, name, path, json_text(json_get(root, "description")),
        try_preset(name, &error) < 0 ? error.text : NULL);
}

int mode_list_presets(const struct invocation *invocation)
{
    struct error error;
    AUTO_FREE char *directory = own_presets_directory();
    AUTO_STRLIST struct strlist names = {0};
    if (own_presets_list(directory, &names, &error) < 0)
        return report_failure(invocation, STATUS_SETUP_FAILED, error.text);
    struct listing listing = {.default_name =
                                  default_preset_name() ?: preset_type.choices[PRESET_BASIC]};
    json_begin_array(&listing.json, NULL);
    for (enum preset preset = 0; preset_type.choices[preset]; preset++)
        add(&listing, preset_type.choices[preset], NULL, preset_description(preset), NULL);
    STRLIST_EACH (name, &names)
        add_own(&listing, directory, name);
    json_end_array(&listing.json);
    int status = report_value(invocation, &listing.json, &listing.text, 0);
    buffer_free(&listing.json);
    buffer_free(&listing.text);
    return status;
}
