#include "job/late_denials.h"

#include "explain/hint.h"
#include "explain/host_sockets.h"
#include "job/job_private.h"
#include "util/memory.h"
#include "util/path.h"

#include <string.h>

/* Past this, nothing new can be learnt about a tool. */
#define MAX_WAITING 1024
#define DEV_HINT "--preset dev"
/* Without the variable, these programs try no socket that the keeper could see. */
#define NO_AGENT "Could not open a connection to your authentication agent"
#define NO_KEY "Permission denied (publickey"

void late_denials_start(struct late_denials *late, const struct sandbox_info *info,
                        const struct job_spec *spec)
{
    late->preset = spec->policy ? spec->policy->preset : PRESET_BASIC;
    late->has_agent_variable = strlist_get(&info->environment, "SSH_AUTH_SOCK") ||
                               strlist_get(&spec->set_env, "SSH_AUTH_SOCK");
}

bool late_denials_hold(struct late_denials *late, int kind, const char *what, const char *hint)
{
    const char *cache;
    bool is_about_grant = kind == SUSPECTED_READ || kind == SUSPECTED_WRITE ||
                          kind == SUSPECTED_ENTRY || kind == SUSPECTED_CHANGE ||
                          kind == SUSPECTED_REMOVAL ||
                          (kind == DENIAL_FILE && strstr(hint, "--rw "));
    if (kind != SUSPECTED_SAVE && !(is_about_grant && tool_path_kind(&late->paths, what, &cache)))
        return false;
    struct strlist *list = kind == SUSPECTED_SAVE ? &late->saves : &late->waiting;
    if (list->count < MAX_WAITING) {
        strlist_add(list, what);
        strlist_add(list, hint);
    }
    return true;
}

static bool stream_mentions(const struct buffer *output, const char *text)
{
    return memmem(buffer_string(output), output->length, text, strlen(text));
}

/* What a command prints as its result counts only if it failed, for it may be showing a log. */
static bool errors_mention(const struct result *result, const char *text)
{
    return stream_mentions(result_errors(result), text) ||
           (!result_succeeded(result) && stream_mentions(&result->output[STREAM_STDOUT], text));
}

static bool has_mattered(const struct result *result, const char *path)
{
    return !result_succeeded(result) || errors_mention(result, path_name(path));
}

static void find_missed_caches(struct late_denials *late, const struct result *result,
                               struct strlist *caches)
{
    KNOWN_TOOL_EACH (tool) {
        AUTO_STRLIST struct strlist phrases = {0};
        strlist_split(&phrases, tool->cache_misses ?: "", "|");
        STRLIST_EACH (phrase, &phrases)
            if (errors_mention(result, phrase))
                tool_filled_caches(&late->paths, tool, caches);
    }
}

/* Returns whether the hint was the dev preset, which mends all the tools' paths at once. */
static bool report_caches(const struct late_denials *late, struct job *job,
                          const struct strlist *caches)
{
    if (caches->count && late->preset == PRESET_BASIC) {
        job_add_denial(job, DENIAL_FILE, caches->items[0], DEV_HINT);
        return true;
    }
    STRLIST_EACH (cache, caches) {
        AUTO_FREE char *hint = hint_with_path("--cache ", cache);
        job_add_denial(job, DENIAL_FILE, cache, hint);
    }
    return false;
}

/* Adds the caches whose absence mattered. Returns whether the command looked into any at all. */
static bool find_used_caches(struct late_denials *late, const struct result *result,
                             struct strlist *caches)
{
    bool has_looked = false;
    for (size_t i = 0; i < late->waiting.count; i += 2) {
        const char *path = late->waiting.items[i], *cache;
        if (tool_path_kind(&late->paths, path, &cache) != TOOL_PATH_CACHE)
            continue;
        has_looked = true;
        if (!result_succeeded(result) || errors_mention(result, path))
            strlist_add_once(caches, cache);
    }
    return has_looked;
}

static bool report_settings(struct late_denials *late, struct job *job)
{
    for (size_t i = 0; i < late->waiting.count && late->preset == PRESET_BASIC; i += 2) {
        const char *path = late->waiting.items[i], *cache;
        if (tool_path_kind(&late->paths, path, &cache) == TOOL_PATH_SETTINGS) {
            job_add_denial(job, DENIAL_FILE, path, DEV_HINT);
            return true;
        }
    }
    return false;
}

static void report_tools(struct late_denials *late, struct job *job)
{
    const struct result *result = job_result(job);
    AUTO_STRLIST struct strlist caches = {0};
    bool has_looked = find_used_caches(late, result, &caches);
    if (!caches.count && !result_succeeded(result) && late->preset == PRESET_BASIC)
        find_missed_caches(late, result, &caches);
    if (report_caches(late, job, &caches) || report_settings(late, job))
        return;
    for (size_t i = 0; i < late->waiting.count; i += 2) {
        const char *path = late->waiting.items[i], *cache;
        enum tool_path kind = tool_path_kind(&late->paths, path, &cache);
        bool is_unexplained =
            (kind == TOOL_PATH_ABOVE && !has_looked) || (kind == TOOL_PATH_STATE && !caches.count);
        if (kind == TOOL_PATH_SETTINGS || (is_unexplained && has_mattered(result, path)))
            job_add_denial(job, DENIAL_FILE, path, late->waiting.items[i + 1]);
    }
}

static void report_agent(const struct late_denials *late, struct job *job)
{
    const struct result *result = job_result(job);
    const char *path = late->has_agent_variable ? NULL : getenv("SSH_AUTH_SOCK");
    if (!path || !(errors_mention(result, NO_AGENT) || errors_mention(result, NO_KEY)))
        return;
    AUTO_FREE char *hint = host_socket_hint(path, "SSH_AUTH_SOCK", result->backend);
    if (hint)
        job_add_denial(job, DENIAL_FILE, path, hint);
}

void late_denials_finish(struct late_denials *late, struct job *job)
{
    const struct result *result = job_result(job);
    if (result->backend && strcmp(result->backend, "none") != 0) {
        report_tools(late, job);
        report_agent(late, job);
    }
    for (size_t i = 0; i < late->saves.count; i += 2)
        if (has_mattered(result, late->saves.items[i]))
            job_add_denial(job, DENIAL_FILE, late->saves.items[i], late->saves.items[i + 1]);
    strlist_free(&late->waiting);
    strlist_free(&late->saves);
    tool_paths_free(&late->paths);
}
