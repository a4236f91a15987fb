/* Gives the command its tools' settings: variables, and filtered copies of the files that the table
 * of tools names. settings_filter.c keeps the secrets out.
 *
 * A command could plant a symlink to a private file where the next run looks for settings, so such
 * links are not followed, and only the caller's own environment says where to look. This runs after
 * the caches, to cover a file that lies in one, and before --hide, which must be able to remove the
 * copies.
 *
 * References: symlink(7).
 * Tests: tests/settings.bats, tests/settings-tools.bats. */
#include "plan/tool_settings.h"

#include "plan/toolchains.h"
#include "settings/settings_filter.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

/* One file, or one variable. */
struct source {
    struct plan *plan;
    const struct known_tool *tool;
    const char *name;
    bool is_variable;
    bool is_at_home; /* a parent's file that the tool also finds through HOME */
};

static void note(const struct source *source, enum settings_note kind, const char *what)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%c%s:", kind, source->tool->name);
    text_add_printable(&text, source->name, strlen(source->name), "");
    buffer_printf(&text, " %s", what);
    if (source->plan->policy.tool_settings && source->is_variable) {
        buffer_printf(&text, " (pass it on as it is with --secret %s)", source->name);
    } else if (source->plan->policy.tool_settings) {
        buffer_add_string(&text, " (grant the whole file, with any secrets in it, with --ro ");
        text_add_shell_word(&text, source->name);
        buffer_add_char(&text, ')');
    }
    strlist_add_once(&source->plan->settings_notes, text.data);
}

static void note_keys(const struct source *source, enum settings_note kind, const char *what,
                      const struct strlist *keys)
{
    AUTO_BUFFER struct buffer text = {0};
    STRLIST_EACH (key, keys)
        buffer_printf(&text, "%s%s", text.length ? ", " : what, key);
    if (text.length)
        note(source, kind, text.data);
}

static void note_registry(const struct source *source, const char *value)
{
    const char *host = strstr(value, "://");
    if (!host || !*(host += strlen("://")) || *host == '/')
        return;
    AUTO_FREE char *place = copy_bytes(host, strcspn(host, "/ ,|"));
    bool is_local = starts_with(place, "localhost:") || starts_with(place, "127.0.0.1:");
    AUTO_BUFFER struct buffer hint = {0};
    buffer_printf(&hint, "%c%s:", NOTE_REGISTRY, source->tool->name);
    text_add_printable(&hint, source->name, strlen(source->name), "");
    buffer_printf(&hint, " names another registry, which the dev preset would use: --preset dev %s",
                  is_local ? "--host-port " : "--allow-host ");
    text_add_shell_word(&hint, is_local ? strchr(place, ':') + 1 : place);
    strlist_add_once(&source->plan->settings_notes, hint.data);
}

static int read_regular(const struct resolved *file, size_t limit, struct buffer *text)
{
    errno = EINVAL;
    AUTO_CLOSE int fd = S_ISREG(file->status.st_mode)
                            ? open_no_symlinks(AT_FDCWD, file->path, O_RDONLY | O_NONBLOCK, 0)
                            : -1;
    return fd < 0 ? -1 : read_all(fd, limit, text);
}

/* Returns the path at which the command finds the certificates, or NULL. */
static char *provide_ca(struct plan *plan, const char *key, const char *value)
{
    bool is_in_home = starts_with(value, "~/") && plan->host.home;
    AUTO_FREE char *path = is_in_home ? path_join(plan->host.home, value + 2) : copy_string(value);
    AUTO_RESOLVED struct resolved file = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (*path != '/' || is_granted(plan, path))
        return TAKE(path);
    if (plan_has_namespaces(plan))
        return certificates_provide(plan, key, path);
    /* Without mounts a copy has no fixed path, so only a file that is all public will do. */
    if (!toolchain_resolve(plan, path, &file) || read_regular(&file, 4 << 20, &text) < 0 ||
        !strstr(buffer_string(&text), "-----BEGIN CERTIFICATE") || strstr(text.data, "PRIVATE KEY"))
        return NULL;
    toolchain_grant(plan, path);
    return TAKE(path);
}

static char *adapt(struct settings_filter *filter, enum setting_kind kind, const char *key,
                   const char *value)
{
    const struct source *source = filter->owner;
    struct plan *plan = source->plan;
    bool has_proxy = policy_names_hosts(&plan->policy);
    char *kept = NULL;
    if (!plan->policy.tool_settings) {
        if (kind == SETTING_REGISTRY)
            note_registry(source, value);
        filter->has_options |= kind == SETTING_PLAIN && !source->tool->settings.are_for_speed;
        return kind == SETTING_SECRET || kind == SETTING_PROXY ? NULL : copy_string(value);
    }
    if (kind == SETTING_SECRET) {
        AUTO_FREE char *name = copy_bytes(value + strlen("${"), strlen(value) - strlen("${}"));
        if (strlist_get(&plan->environment, name))
            return copy_string(value);
        strlist_printf(&plan->settings_notes,
                       "%c%s:a setting of %s needs the variable %s (pass it with --secret %s)",
                       NOTE_NEEDED, source->tool->name, source->tool->name, name, name);
    } else if (kind == SETTING_PROXY && plan->policy.net != NET_HOST) {
        /* It is out of reach, and would displace the sandbox's own proxy. */
        if (has_proxy && !source->is_variable)
            strlist_printf(&plan->settings_notes,
                           "%c%s:the proxy in the settings of %s is not used with --allow-host "
                           "(export it as https_proxy, which sbxrun then goes through)",
                           NOTE_NEEDED, source->tool->name, source->tool->name);
    } else if (kind != SETTING_CA) {
        kept = copy_string(value);
    } else if (!(kept = provide_ca(plan, key, value))) {
        settings_leave_out(&filter->left_out, key);
    }
    return kept;
}

/* Whether --hide or --mask takes in the file, which a copy at another path would escape. */
static bool is_hidden(const struct plan *plan, const struct resolved *file)
{
    for (size_t i = 0; i < plan->rules.count; i++) {
        const struct file_rule *rule = &plan->rules.items[i];
        STRLIST_EACH (match, &rule->glob.matches) {
            AUTO_FREE char *real = rule->kind == RULE_RO ? NULL : realpath(match, NULL);
            if (real && path_is_within(file->path, real))
                return true;
        }
    }
    return false;
}

/* Shows the copy at `place`. Without mounts, only the private home and a variable can lead to it.
 */
static void place_copy(const struct source *source, const struct resolved *file, const char *place,
                       const char *text)
{
    struct plan *plan = source->plan;
    if (plan_has_namespaces(plan) && strcmp(place, source->name) == 0) {
        mounts_add(plan, MOUNT_TEXT, ORIGIN_TOOLCHAIN, text, file->path);
        mounts_add_links(plan, ORIGIN_TOOLCHAIN, file);
    } else if (plan_has_namespaces(plan) || strlist_has(&plan->copied_paths, place) ||
               (plan->host.home && path_is_within(place, plan->host.home))) {
        mounts_add(plan, MOUNT_TEXT, ORIGIN_TOOLCHAIN, text, place);
    }
}

/* Whether the policy, or the system's directories, settle what is at the path. */
static bool is_settled(const struct plan *plan, const char *path)
{
    return is_granted(plan, path) && plan_mount_at(plan, path)->origin != ORIGIN_TOOLCHAIN;
}

static void keep_settled(const struct source *source, const struct resolved *file)
{
    struct plan *plan = source->plan;
    const struct mount *outer = plan_mount_at(plan, file->path);
    AUTO_STRLIST struct strlist credentials = {0};
    known_tools_locate(&plan->host, TOOL_COLUMN(credentials), &credentials);
    if (outer->kind == MOUNT_BIND && strcmp(outer->dest, file->path) != 0 &&
        strlist_has(&credentials, source->name))
        note(source, NOTE_CHANGED, "is hidden, since it can hold secrets and lies in a grant");
    mounts_add_links(plan, ORIGIN_TOOLCHAIN, file);
}

/* Whether a copy differs from its original only in spaces and quotes. */
static bool is_whole(const char *copy, const char *original)
{
    static const char layout[] = " \t\r\n\"'";
    for (;; copy++, original++) {
        copy += strspn(copy, layout);
        original += strspn(original, layout);
        if (*copy != *original || !*copy)
            return *copy == *original;
    }
}

/* A file with nothing to leave out can be granted as it is. Cargo fails on one it cannot read. */
static void provide_in_place(const struct source *source, const char *copy, const char *original)
{
    struct plan *plan = source->plan;
    if (!plan_has_namespaces(plan) && is_whole(copy, original))
        toolchain_grant(plan, source->name);
    else
        note(source, NOTE_CHANGED,
             "cannot be read at its own path, where this sandbox can put no copy");
}

/* An original in a cache is hidden, and the copy goes into the cache's mirror. A parent's file is
 * granted if it can be, for the programs that do not find the private home at the real one's path.
 */
static void provide_without_mounts(const struct source *source, const struct resolved *file,
                                   const char *copy, const char *original)
{
    struct plan *plan = source->plan;
    const struct mount *outer = plan_mount_at(plan, file->path);
    if (outer && outer->is_mirrored) {
        mounts_restrict(plan, ORIGIN_GUARD, file, true);
        strlist_add(&plan->caches.copies, source->name);
        strlist_add(&plan->caches.copies, copy);
    } else if (source->is_at_home && plan->policy.tool_settings && is_whole(copy, original)) {
        toolchain_grant(plan, source->name);
    }
}

static void report(const struct source *source, const struct settings_filter *filter,
                   const char *failure)
{
    if (!source->plan->policy.tool_settings) {
        if (filter->copy.length)
            note(source, filter->has_options ? NOTE_CHANGED : NOTE_NEEDED,
                 "is not used (--preset dev would use it, without secrets)");
        return;
    }
    AUTO_FREE char *unused = failure ? format_string("is not used: %s", failure) : NULL;
    if (unused)
        note(source, NOTE_CHANGED, unused);
    note_keys(source, NOTE_CHANGED, "is used without ", &filter->left_out);
    note_keys(source, NOTE_NEEDED, "is used without the credentials in ", &filter->secrets);
}

/* `place` is where the tool will look inside, or NULL if nothing can be put there. */
static void provide_file(const struct source *source, const char *place)
{
    struct plan *plan = source->plan;
    AUTO_RESOLVED struct resolved file = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_SETTINGS_FILTER struct settings_filter filter = {0};
    if (!toolchain_resolve(plan, source->name, &file)) {
        report(source, &filter, "a command could have made a symlink on the way to it");
        return;
    }
    if (is_settled(plan, file.path)) {
        keep_settled(source, &file);
        return;
    }
    if (is_hidden(plan, &file)) {
        mounts_add(plan, MOUNT_TEXT, ORIGIN_TOOLCHAIN, "", file.path); /* for the rule to act on */
        return;
    }
    settings_filter_init(&filter, source->tool->settings.format, source->tool->settings.keys);
    filter.adapt = adapt;
    filter.owner = (void *)source;
    struct error error;
    int status = read_regular(&file, SETTINGS_MAX_SIZE, &text) < 0
                     ? fail_errno(&error, "it cannot be read")
                     : settings_filter_text(&filter, buffer_string(&text), text.length, &error);
    if (place || status < 0 || !plan->policy.tool_settings)
        report(source, &filter, status < 0 ? error.text : NULL);
    else
        provide_in_place(source, buffer_string(&filter.copy), buffer_string(&text));
    if (!plan_has_namespaces(plan) && place)
        provide_without_mounts(source, &file, buffer_string(&filter.copy), buffer_string(&text));
    /* Even an empty copy has to cover an original that a cache would show. */
    if (place && (is_granted(plan, file.path) ? plan_has_namespaces(plan) : filter.copy.length > 0))
        place_copy(source, &file, place, buffer_string(&filter.copy));
}

static bool is_file(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void provide_location(struct plan *plan, const struct known_tool *tool, const char *location)
{
    AUTO_FREE char *variable = NULL;
    AUTO_FREE char *path = location_path(&plan->host, location, &variable);
    if (!is_file(path))
        return;
    const char *last = strrchr(location, '|'), *place = path;
    AUTO_FREE char *usual = last ? location_path(&plan->host, last + 1, NULL) : NULL;
    const char *value = variable ? strlist_get(&plan->host.environment, variable) : NULL;
    const char *inside = variable ? strlist_get(&plan->environment, variable) : NULL;
    if (value && (strcmp(value, path) == 0 || !usual)) { /* it names the file itself */
        if (!inside)
            strlist_set(&plan->environment, variable, path);
        if (!is_granted(plan, path))
            strlist_add_once(&plan->copied_paths, path);
    } else if (value && !inside && is_settled(plan, path)) {
        strlist_set(&plan->environment, variable, value);
    } else if (value && !inside) {
        place = usual; /* Passing XDG_CONFIG_HOME on would move other programs' files too. */
    } else if (value && !plan_has_namespaces(plan) && !is_settled(plan, path)) {
        if (strcmp(usual, path) == 0 && !strlist_get(&plan->policy.env, variable))
            strlist_unset(&plan->environment, variable);
        else
            place = NULL;
    }
    const struct mount *made = place ? plan_mount_at(plan, place) : NULL;
    if (!made || made->kind != MOUNT_TEXT)
        provide_file(&(struct source){plan, tool, .name = path}, place);
}

static void provide_parents_files(struct plan *plan, const struct known_tool *tool)
{
    if (!tool->settings.above || !plan->workdir)
        return;
    AUTO_STRLIST struct strlist names = {0};
    strlist_split(&names, tool->settings.above, " ");
    AUTO_FREE char *directory = copy_string(plan->workdir);
    bool has_place = plan_has_namespaces(plan) &&
                     (!plan->directory || path_is_within(plan->directory, plan->workdir));
    for (char *slash; (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        bool is_home = plan->host.home && strcmp(directory, plan->host.home) == 0;
        STRLIST_EACH (name, &names) {
            AUTO_FREE char *path = format_string("%s/%s", directory, name);
            const struct source source = {plan, tool, path, .is_at_home = is_home};
            bool is_private = is_home && !plan_has_namespaces(plan);
            if (is_file(path) && (has_place || !is_home || is_private))
                provide_file(&source, has_place || is_private ? path : NULL);
        }
    }
}

static void provide_variable(const struct source *source, struct settings_filter *filter,
                             const char *key, const char *value)
{
    struct plan *plan = source->plan;
    filter->adapt = adapt;
    filter->owner = (void *)source;
    filter->has_options = false;
    AUTO_FREE char *kept =
        settings_kind(filter, key) == SETTING_CA && certificates_has_variable(source->name)
            ? NULL
            : settings_check_value(filter, key, value);
    if (!plan->policy.tool_settings && kept)
        note(source, filter->has_options ? NOTE_CHANGED : NOTE_NEEDED,
             "is not passed on (--preset dev would pass it)");
    else if (kept)
        strlist_set(&plan->environment, source->name, kept);
    if (plan->policy.tool_settings && filter->left_out.count)
        note(source, NOTE_CHANGED, "is not passed on, since it is not known to be harmless");
    if (plan->policy.tool_settings && filter->secrets.count)
        note(source, NOTE_NEEDED,
             kept ? "is passed on without its credentials" : "is not passed on");
    strlist_free(&filter->left_out);
    strlist_free(&filter->secrets);
}

static void provide_variables(struct plan *plan, const struct known_tool *tool)
{
    const struct tool_settings *settings = &tool->settings;
    size_t prefix_length = settings->prefix ? strlen(settings->prefix) : 0;
    AUTO_SETTINGS_FILTER struct settings_filter filter = {0};
    STRLIST_EACH (entry, &plan->host.environment) {
        if (!settings->prefix || strncasecmp(entry, settings->prefix, prefix_length) != 0)
            continue;
        AUTO_FREE char *name = copy_bytes(entry, strcspn(entry, "="));
        const char *key = name + (settings->keys_have_prefix ? 0 : prefix_length);
        if (!filter.patterns.count)
            settings_filter_init(&filter, SETTINGS_VARIABLES, settings->keys);
        /* Where the keys are whole names, any other name may be another program's. */
        bool is_other = settings->keys_have_prefix && !settings_kind(&filter, key);
        if (entry[strlen(name)] && !is_other && !strlist_get(&plan->environment, name))
            provide_variable(&(struct source){plan, tool, name, .is_variable = true}, &filter, key,
                             entry + strlen(name) + 1);
    }
}

static void provide_all(struct plan *plan, bool with_files)
{
    KNOWN_TOOL_EACH (tool) {
        AUTO_STRLIST struct strlist locations = {0};
        if (with_files && tool->settings.files) {
            strlist_split(&locations, tool->settings.files, " ");
            provide_parents_files(plan, tool);
            STRLIST_EACH (location, &locations)
                provide_location(plan, tool, location);
        }
        if (tool->settings.prefix)
            provide_variables(plan, tool);
    }
}

void plan_tool_settings(struct plan *plan)
{
    const struct policy *policy = &plan->policy;
    bool has_own_home = plan->choice.backend != BACKEND_NONE && !policy->rootfs;
    if (policy->tool_settings) {
        provide_all(plan, has_own_home);
    } else if (has_own_home && policy->toolchains && !policy->inherit_env) {
        strlist_printf(&plan->settings_notes, "%c:", NOTE_UNREAD);
        for (size_t i = 0; i < plan->mount_count; i++)
            if (plan->mounts[i].kind == MOUNT_BIND && plan->mounts[i].origin >= ORIGIN_WORKDIR)
                strlist_printf(&plan->settings_notes, "%c:%s", NOTE_GRANTED,
                               plan->mounts[i].source);
    }
}

void settings_preview(const char *workdir, const struct strlist *environment, struct strlist *notes)
{
    struct plan *plan = allocate(sizeof *plan);
    plan->references = 1;
    plan->choice.backend = BACKEND_NAMESPACES;
    plan->workdir = copy_string(workdir);
    host_describe(&plan->host);
    strlist_add_all(&plan->environment, environment);
    mounts_add(plan, MOUNT_BIND, ORIGIN_SYSTEM, "/etc", "/etc");
    STRLIST_EACH (entry, notes)
        if (*entry == NOTE_GRANTED)
            mounts_add(plan, MOUNT_BIND, ORIGIN_POLICY, entry + 2, entry + 2);
    provide_all(plan, true);
    strlist_add_all(notes, &plan->settings_notes);
    plan_release(plan);
}
