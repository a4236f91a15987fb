/* srt lets a command read everything, so the policy builds on the minimal preset. The two differ in
 * how rules combine. In srt a denial of writes beats every grant, and grants no reading. Here the
 * most specific rule wins, and `ro` is a grant too. So rules that overlap are compared, as they
 * would be if run from the current directory.
 *
 * References: the README of @anthropic-ai/sandbox-runtime 0.0.78.
 * Tests: tests/import-srt.bats */
#include "policy/import_srt.h"

#include "policy/values.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <fnmatch.h>
#include <string.h>

/* What srt never lets a command write in the current directory, besides git's hooks and config. */
#define ALWAYS_READ_ONLY                                                                           \
    ".bashrc .bash_profile .zshrc .zprofile .profile .gitconfig .gitmodules .ripgreprc .mcp.json " \
    ".vscode .idea .claude/commands .claude/agents"
#define GIT_READ_ONLY ".git/hooks .git/config"
#define MAX_ENTRIES 1000
#define MAX_SPANNING_WILDCARDS 4

struct import {
    struct strlist deny_read, allow_read, allow_write, deny_write; /* srt's paths */
    struct strlist hide, ro_try, rw_try, allow_host, deny_host, unset_env;
    struct strlist *notes;
    struct error *error;
};

static void import_free(struct import *import)
{
    struct strlist *lists[] = {&import->deny_read,  &import->allow_read, &import->allow_write,
                               &import->deny_write, &import->hide,       &import->ro_try,
                               &import->rw_try,     &import->allow_host, &import->deny_host,
                               &import->unset_env};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strlist_free(lists[i]);
}

static void leave_out(struct import *import, const char *key, const char *entry, const char *why)
{
    strlist_printf(import->notes, "left out: %s: \"%s\": %s", key, entry, why);
}

/* srt's ** spans directories even inside a name, where ours must be a name of its own. */
static void add_spanning(struct strlist *paths, const char *pattern)
{
    const char *at = pattern;
    while ((at = strstr(at, "**")) && (at == pattern || at[-1] == '/') && strchr("/", at[2]))
        at += 2;
    if (!at) {
        strlist_add_once(paths, pattern);
        return;
    }
    int before = (int)(at - pattern);
    const char *after = at + strspn(at, "*");
    AUTO_FREE char *near = format_string("%.*s*%s", before, pattern, after);
    AUTO_FREE char *far = format_string("%.*s*/**/*%s", before, pattern, after);
    add_spanning(paths, near);
    add_spanning(paths, far);
}

/* A class such as [0-9] becomes ?, which denies more. */
static int add_denied_path(struct import *import, struct strlist *paths, const char *path)
{
    AUTO_BUFFER struct buffer pattern = {0};
    size_t spanning = 0;
    for (const char *at = path, *end; *at; at++) {
        bool is_class = *at == '[' && at[1] && (end = strchr(at + 2, ']'));
        spanning += starts_with(at, "**");
        buffer_add_char(&pattern, (char)(is_class ? '?' : *at));
        at = is_class ? end : at;
    }
    if (spanning > MAX_SPANNING_WILDCARDS)
        return fail(import->error, "more ** than the limit of %d", MAX_SPANNING_WILDCARDS);
    if (strcmp(buffer_string(&pattern), path) != 0) {
        strlist_printf(import->notes, "narrower: \"%s\" became \"%s\"", path, pattern.data);
        strlist_add_once(paths, path); /* srt also takes it for a name */
    }
    add_spanning(paths, buffer_string(&pattern));
    return 0;
}

static int add_path(struct import *import, const char *key, const char *entry,
                    struct strlist *paths)
{
    AUTO_FREE char *path = copy_string(entry);
    if (ends_with(path, "/**"))
        path[strlen(path) > 3 ? strlen(path) - 3 : 1] = '\0';
    AUTO_FREE char *checked = path_type.read_text(path, import->error);
    if (checked && (strstr(path, "${") || path[0] == '$')) {
        free(TAKE(checked));
        fail(import->error, "srt expands no variable here, and sbxrun would (write the full path)");
    }
    if (paths != &import->allow_read && paths != &import->allow_write)
        return checked ? add_denied_path(import, paths, path) : -1;
    if (!checked)
        leave_out(import, key, entry, import->error->text);
    else if (strpbrk(path, paths == &import->allow_write ? "*?[" : "["))
        leave_out(import, key, entry, "sbxrun grants no such pattern");
    else
        strlist_add_once(paths, path);
    return 0;
}

/* Our * leaves out private addresses, which a denial of everything must not. */
static int add_host(struct import *import, const char *key, const char *entry,
                    struct strlist *hosts)
{
    AUTO_FREE char *rule = host_type.read_text(entry, import->error);
    if (!rule && hosts == &import->deny_host)
        return -1;
    if (!rule) {
        leave_out(import, key, entry, import->error->text);
        return 0;
    }
    strlist_add_once(hosts, rule);
    if (hosts == &import->deny_host && (strcmp(rule, "*") == 0 || starts_with(rule, "*:"))) {
        strlist_printf(hosts, "0.0.0.0/0%s", rule + 1);
        strlist_printf(hosts, "[::/0]%s", rule + 1);
    }
    return 0;
}

enum handling { PATHS, HOSTS, CREDENTIALS, SECTION, SAME, NARROWER, WIDER };

#define LIST(handling, field) (handling), offsetof(struct import, field), NULL
#define NOT_NEEDED SAME, 0, NULL
#define OTHER_PROXY WIDER, 0, "what that proxy or filter refuses is allowed"

// clang-format off
static const struct srt_key {
    const char *name;
    enum handling handling;
    size_t list;
    const char *note;
} keys[] = {
    {"filesystem", SECTION, 0, NULL},
    {"filesystem.denyRead", LIST(PATHS, deny_read)},
    {"filesystem.allowRead", LIST(PATHS, allow_read)},
    {"filesystem.allowWrite", LIST(PATHS, allow_write)},
    {"filesystem.denyWrite", LIST(PATHS, deny_write)},
    {"filesystem.disabled", NARROWER, 0, "the rules for files stay on"},
    {"filesystem.allowGitConfig", NARROWER, 0, "name .git/config in \"rw\", or use the dev preset"},
    {"network", SECTION, 0, NULL},
    {"network.allowedDomains", LIST(HOSTS, allow_host)},
    {"network.deniedDomains", LIST(HOSTS, deny_host)},
    {"network.deniedResolvedAddresses", LIST(HOSTS, deny_host)},
    {"network.strictAllowlist", NOT_NEEDED},
    {"network.allowLocalBinding", NARROWER, 0,
     "a command can always listen on a loopback of its own, which \"publish\" opens to the host"},
    {"network.allowUnixSockets", NARROWER, 0, "srt ignores it on Linux; name a socket in \"rw\""},
    {"network.allowAllUnixSockets", NARROWER, 0, "name each of the host's sockets in \"rw\""},
    {"network.deniedDomainReasons", NARROWER, 0, "denials have sbxrun's own hints"},
    {"network.allowMachLookup", NARROWER, 0, "it is for macOS"},
    {"network.httpProxyPort", OTHER_PROXY},
    {"network.socksProxyPort", OTHER_PROXY},
    {"network.mitmProxy", OTHER_PROXY},
    {"network.parentProxy", WIDER, 0, "set HTTPS_PROXY for sbxrun, or it connects directly"},
    {"network.filterRequest", OTHER_PROXY},
    {"network.tlsTerminate", NARROWER, 0, "sbxrun decides by itself where to open TLS"},
    {"credentials", SECTION, 0, NULL},
    {"credentials.files", LIST(CREDENTIALS, deny_read)},
    {"credentials.envVars", LIST(CREDENTIALS, unset_env)},
    {"credentials.allowPlaintextInject", NARROWER, 0, "no credential is passed on"},
    {"credentials.awsPairs", NARROWER, 0, "no credential is passed on"},
    {"ignoreViolations", NARROWER, 0, "every denial is reported"},
    {"git", NARROWER, 0, "set git's variables in \"env\""},
};
// clang-format on

#define SRT_OWN_KEYS                                                                               \
    "enableWeakerNestedSandbox enableWeakerNetworkIsolation allowAppleEvents allowPty ripgrep "    \
    "mandatoryDenySearchDepth seccomp bwrapPath socatPath javaAgentJarPath windows"

/* Whatever its mode, a credential is kept from the command. */
static int add_credential(struct import *import, const char *key, const cJSON *entry,
                          struct strlist *list)
{
    bool is_variable = list == &import->unset_env;
    const char *name = json_text(json_get(entry, is_variable ? "name" : "path"));
    if (!name)
        return fail(import->error, "expected an object with a %s", is_variable ? "name" : "path");
    if (strcmp(json_text(json_get(entry, "mode")) ?: "", "deny") != 0)
        strlist_printf(import->notes,
                       "narrower: %s: \"%s\" is withheld (to mask it, use \"credential\")", key,
                       name);
    if (!is_variable)
        return add_path(import, key, name, list);
    char *variable = variable_type.read_text(name, import->error);
    if (variable)
        strlist_add_owned(list, variable);
    return variable ? 0 : -1;
}

static int read_list(struct import *import, const struct srt_key *key, const cJSON *value)
{
    struct strlist *list = (struct strlist *)((char *)import + key->list);
    if (value->type != cJSON_Array || json_length(value) > MAX_ENTRIES)
        return fail(import->error, "%s: expected a list of up to %d entries", key->name,
                    MAX_ENTRIES);
    JSON_EACH (entry, value) {
        const char *text = json_text(entry);
        int status = key->handling == CREDENTIALS ? add_credential(import, key->name, entry, list)
                     : !text                      ? fail(import->error, "expected a string")
                     : key->handling == PATHS     ? add_path(import, key->name, text, list)
                                                  : add_host(import, key->name, text, list);
        if (status < 0)
            return fail_context(import->error, "line %u: %s", json_line(entry), key->name);
    }
    return 0;
}

static bool is_unset(const cJSON *value)
{
    return value->type & (cJSON_False | cJSON_NULL) ||
           (value->type & (cJSON_Array | cJSON_Object) && !value->child);
}

static int read_members(struct import *import, const char *prefix, const cJSON *object)
{
    JSON_EACH (member, object) {
        AUTO_FREE char *name = format_string("%s%s%s", prefix, *prefix ? "." : "", member->string);
        const struct srt_key *key = NULL;
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (strcmp(keys[i].name, name) == 0 && !strchr(member->string, '.'))
                key = &keys[i];
        if (!key && !is_among(name, SRT_OWN_KEYS " $schema"))
            strlist_printf(import->notes, "wider, perhaps: %s: unknown, so it is left out", name);
        else if (is_unset(member) || (key && key->handling == SAME))
            continue;
        else if (!key)
            strlist_printf(import->notes, "left out: %s: it concerns only srt itself", name);
        else if (key->note)
            strlist_printf(import->notes, "%s: %s: %s",
                           key->handling == WIDER ? "wider" : "left out", name, key->note);
        else if (key->handling == SECTION && member->type != cJSON_Object)
            return fail(import->error, "line %u: %s: expected an object", json_line(member), name);
        else if ((key->handling == SECTION ? read_members(import, name, member)
                                           : read_list(import, key, member)) < 0)
            return -1;
    }
    return 0;
}

static char *absolute(const char *path)
{
    struct error ignored;
    AUTO_FREE char *full = path_type.read_text(path, &ignored);
    return path_normalize(full ?: "/");
}

/* How specific the closest of `rules` at or above `path` is, or 0. A pattern counts as the closest
 * of all, and may match too much. */
static size_t closest(const struct strlist *rules, const char *path)
{
    AUTO_FREE char *inner = absolute(path);
    size_t most = 0;
    STRLIST_EACH (rule, rules) {
        AUTO_FREE char *outer = absolute(rule);
        for (char *at = outer; (at = strstr(at, "**/"));)
            memmove(at + 1, at + 3, strlen(at + 3) + 1);
        if (strpbrk(rule, "*?") && fnmatch(outer, inner, FNM_LEADING_DIR | FNM_NOESCAPE) == 0)
            return SIZE_MAX;
        if (path_is_within(inner, outer) && strlen(outer) > most)
            most = strlen(outer);
    }
    return most;
}

static bool is_unreadable(const struct import *import, const char *path)
{
    size_t denial = closest(&import->deny_read, path);
    return denial > closest(&import->allow_read, path) && denial > closest(&import->rw_try, path);
}

static bool has_relative(const struct strlist *paths)
{
    STRLIST_EACH (path, paths)
        if (!strchr("/~", path[0]))
            return true;
    return false;
}

static bool has_absolute(const struct strlist *paths)
{
    STRLIST_EACH (path, paths)
        if (strchr("/~", path[0]) || starts_with(path, ".."))
            return true;
    return false;
}

static bool names_workdir(const struct strlist *paths)
{
    return strlist_has(paths, ".") || strlist_has(paths, "./");
}

static void note_gaps(struct import *import)
{
    if (import->rw_try.count)
        strlist_add(import->notes, "wider: srt also protects files such as .bashrc and .vscode in "
                                   "subdirectories (add patterns for them to \"ro_try\")");
    if ((has_absolute(&import->deny_write) && has_relative(&import->rw_try)) ||
        (has_relative(&import->deny_write) && has_absolute(&import->rw_try)))
        strlist_add(import->notes, "wider: filesystem.denyWrite: from another directory, a grant "
                                   "that lies inside one of its paths would win");
    if (has_absolute(&import->deny_read) && !names_workdir(&import->allow_read) &&
        !names_workdir(&import->rw_try))
        strlist_add(import->notes, "wider: filesystem.denyRead: the workdir stays readable inside "
                                   "one of its paths");
}

/* Naming such a path in a grant would open it here, but does not in srt. */
static bool is_always_read_only(const char *path)
{
    AUTO_STRLIST struct strlist names = {0};
    AUTO_FREE char *full = absolute(path), *current = absolute(".");
    if (!path_is_within(full, current))
        return false;
    AUTO_FREE char *inside = format_string("/%s/", full + strlen(current));
    strlist_split(&names, ALWAYS_READ_ONLY " " GIT_READ_ONLY, " ");
    STRLIST_EACH (name, &names) {
        AUTO_FREE char *part = format_string("/%s/", name);
        if (strstr(inside, part))
            return true;
    }
    return false;
}

/* `ro_try` would make a path in a hidden directory readable. Beside `hide` of the same path it only
 * keeps that from being created. */
static void deny_writes(struct import *import, const char *path)
{
    AUTO_FREE char *full = absolute(path), *parent = path_parent(full);
    bool is_hidden = is_unreadable(import, path);
    if (is_hidden)
        strlist_add_once(&import->hide, path);
    if (!is_hidden || (!strpbrk(path, "*?") && !is_unreadable(import, parent)))
        strlist_add_once(&import->ro_try, path);
}

static void combine_paths(struct import *import)
{
    STRLIST_EACH (path, &import->allow_write) {
        if (closest(&import->deny_write, path))
            leave_out(import, "filesystem.allowWrite", path, "denyWrite covers it");
        else if (is_always_read_only(path))
            leave_out(import, "filesystem.allowWrite", path, "srt protects it all the same");
        else
            strlist_add(&import->rw_try, path);
    }
    strlist_add_all(&import->hide, &import->deny_read);
    STRLIST_EACH (path, &import->allow_read)
        if (closest(&import->deny_read, path) > closest(&import->rw_try, path))
            strlist_add_once(&import->ro_try, path);
    note_gaps(import);
    if (import->rw_try.count)
        strlist_split(&import->deny_write, ALWAYS_READ_ONLY, " ");
    STRLIST_EACH (path, &import->deny_write)
        deny_writes(import, path);
    /* The preset would make it writable. */
    if (names_workdir(&import->rw_try))
        return;
    strlist_add_once(&import->ro_try, ".");
    if (closest(&import->rw_try, "."))
        strlist_add(import->notes, "narrower: the workdir is read-only (to change that, move \".\" "
                                   "from \"ro_try\" to \"rw_try\")");
}

/* / cannot be hidden, but the basic preset shows little of it. */
static const char *choose_preset(struct import *import)
{
    const char *preset = "minimal";
    for (size_t i = import->hide.count; i-- > 0;) {
        if (strcmp(import->hide.items[i], "/") != 0)
            continue;
        strlist_remove_at(&import->hide, i);
        strlist_add(import->notes,
                    "wider: filesystem.denyRead: \"/\": the system's directories and "
                    "the toolchains on PATH stay readable");
        preset = "basic";
    }
    return preset;
}

static void put_list(struct buffer *out, const char *key, const struct strlist *list)
{
    if (list->count)
        json_put_strings(out, key, list);
}

int import_srt(const cJSON *settings, struct buffer *policy, struct strlist *notes,
               struct error *error)
{
    __attribute__((cleanup(import_free))) struct import import = {.notes = notes, .error = error};
    if (!json_get(settings, "network") && !json_get(settings, "filesystem"))
        return fail(error,
                    "expected an object with \"network\" or \"filesystem\" (give a file such "
                    "as ~/.srt-settings.json)");
    if (read_members(&import, "", settings) < 0)
        return -1;
    combine_paths(&import);
    json_begin_object(policy, NULL);
    json_put_string(policy, "preset", choose_preset(&import));
    json_put_string(policy, "timeout", "none");
    put_list(policy, "rw_try", &import.rw_try);
    put_list(policy, "ro_try", &import.ro_try);
    put_list(policy, "hide", &import.hide);
    put_list(policy, "unset_env", &import.unset_env);
    put_list(policy, "allow_host", &import.allow_host);
    put_list(policy, "deny_host", &import.deny_host);
    json_end_object(policy);
    return 0;
}
