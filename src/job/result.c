#include "job/result.h"

#include "json.h"
#include "overlay/view.h"
#include "overlay/workspace.h"
#include "sandbox/sandbox_info.h"
#include "util/memory.h"
#include "util/signals.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define RESULT_VERSION 1

static const char *const stream_names[] = {"stdout", "stderr"};
static const char *const denial_kinds[] = {"syscall", "network", "file", "exec", "http"};

const char *status_name(enum run_status status)
{
    static const char *const names[] = {
        "exited",    "signaled",       "timeout",        "memory_limit", "cpu_limit",   "cancelled",
        "not_found", "not_executable", "invalid_policy", "setup_failed", "rate_limited"};
    return names[status];
}

bool result_succeeded(const struct result *result)
{
    return result->status == STATUS_EXITED && result->exit_code == 0;
}

const struct buffer *result_errors(const struct result *result)
{
    return &result->output[result->is_merged ? STREAM_STDOUT : STREAM_STDERR];
}

static int exit_code_of(enum run_status status, int signal)
{
    switch (status) {
    case STATUS_TIMEOUT:
        return EXIT_TIMEOUT;
    case STATUS_NOT_FOUND:
        return EXIT_NOT_FOUND;
    case STATUS_NOT_EXECUTABLE:
        return EXIT_NOT_EXECUTABLE;
    default:
        return signal ? 128 + signal : EXIT_OWN_FAILURE;
    }
}

void result_fail(struct result *result, enum run_status status, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct buffer line = {0};
    text_add_printable(&line, text, strlen(text), "");
    free(result->error);
    result->error = buffer_take(&line);
    result->status = status;
    if (status == STATUS_MEMORY_LIMIT || status == STATUS_CPU_LIMIT)
        result->signal = SIGKILL;
    else if (status == STATUS_CANCELLED)
        result->signal = result->signal ?: SIGTERM;
    else if (status != STATUS_SIGNALED)
        result->signal = 0;
    result->exit_code = exit_code_of(status, result->signal);
}

const struct denial *result_add_denial(struct result *result, enum denial_kind kind,
                                       const char *what, const char *hint)
{
    for (size_t i = 0; i < result->denial_count; i++) {
        if (result->denials[i].kind == kind && strcmp(result->denials[i].what, what) == 0) {
            result->denials[i].count++;
            return NULL;
        }
    }
    if (result->denial_count == RESULT_MAX_DENIALS) {
        strlist_add_once(&result->warnings, "more was denied than `denials` has room for");
        return NULL;
    }
    result->denials = reallocate(result->denials, result->denial_count + 1, sizeof(struct denial));
    struct denial *denial = &result->denials[result->denial_count++];
    *denial = (struct denial){kind, copy_string(what), copy_string(hint), 1};
    return denial;
}

void result_free(struct result *result)
{
    for (size_t i = 0; i < result->denial_count; i++) {
        free(result->denials[i].what);
        free(result->denials[i].hint);
    }
    free(result->denials);
    free(result->error);
    free(result->backend);
    free(result->preset);
    buffer_free(&result->output[STREAM_STDOUT]);
    buffer_free(&result->output[STREAM_STDERR]);
    buffer_free(&result->extra_json);
    buffer_free(&result->extra_text);
    strlist_free(&result->layers);
    strlist_free(&result->uses);
    strlist_free(&result->limits);
    strlist_free(&result->warnings);
    *result = (struct result){0};
}

void denial_put_members(struct buffer *out, const struct denial *denial)
{
    json_put_string(out, "kind", denial_kinds[denial->kind]);
    json_put_string(out, "what", denial->what);
    json_put_int(out, "count", (int64_t)denial->count);
    json_put_string(out, "hint", denial->hint);
}

/* Returns whether anything was lost. */
static bool put_streams(struct buffer *out, const struct result *result, bool base64)
{
    bool is_lossy = false;
    for (int stream = STREAM_STDOUT; stream <= STREAM_STDERR; stream++) {
        const struct buffer *text = &result->output[stream];
        AUTO_BUFFER struct buffer encoded = {0};
        if (base64) {
            text_add_base64(&encoded, text->data, text->length);
            text = &encoded;
        }
        json_put_bytes(out, stream_names[stream], buffer_string(text), text->length);
        is_lossy = is_lossy || !utf8_is_valid(text->data, text->length);
    }
    return is_lossy;
}

static void put_enforced(struct buffer *out, const struct result *result)
{
    json_begin_object(out, "enforced");
    json_put_string(out, "backend", result->backend);
    json_put_string(out, "preset", result->preset);
    json_put_strings(out, "layers", &result->layers);
    json_begin_object(out, "limits");
    STRLIST_EACH (limit, &result->limits) {
        AUTO_FREE char *name = copy_bytes(limit, strcspn(limit, "="));
        json_put_string(out, name, strlist_get(&result->limits, name));
    }
    json_end_object(out);
    json_end_object(out);
}

void result_put_members(struct buffer *out, const struct result *result, bool base64)
{
    json_put_int(out, "version", RESULT_VERSION);
    json_put_bool(out, "success", result_succeeded(result));
    json_put_string(out, "status", status_name(result->status));
    json_put_int(out, "exit_code", result->exit_code);
    json_put_string(out, "signal", result->signal ? signal_name(result->signal).text : NULL);
    json_put_bool(out, "timed_out", result->status == STATUS_TIMEOUT);
    json_put_int(out, "duration_ms", (int64_t)result->duration_ms);
    bool is_lossy = put_streams(out, result, base64);
    json_put_string(out, "error", result->error);

    json_begin_object(out, "output");
    json_put_int(out, "stdout_bytes", (int64_t)result->output_bytes[STREAM_STDOUT]);
    json_put_int(out, "stderr_bytes", (int64_t)result->output_bytes[STREAM_STDERR]);
    json_put_bool(out, "truncated", result->truncated);
    json_put_bool(out, "lossy", is_lossy);
    json_put_string(out, "encoding", base64 ? "base64" : "utf-8");
    json_end_object(out);

    json_begin_object(out, "usage");
    json_put_int(out, "cpu_ms", (int64_t)result->cpu_ms);
    json_put_int(out, "peak_memory_bytes", (int64_t)result->peak_memory_bytes);
    json_end_object(out);

    put_enforced(out, result);
    json_begin_array(out, "denials");
    for (size_t i = 0; i < result->denial_count; i++) {
        json_begin_object(out, NULL);
        denial_put_members(out, &result->denials[i]);
        json_end_object(out);
    }
    json_end_array(out);
    json_put_strings(out, "warnings", &result->warnings);
    if (result->stage)
        json_put_string(out, "stage", result->stage);
    if (result->extra_json.length)
        json_put_raw(out, NULL, result->extra_json.data, result->extra_json.length);
}

static void add_stream(struct buffer *out, const char *name, const struct buffer *text)
{
    if (text->length == 0)
        return;
    buffer_printf(out, "--- %s\n", name);
    /* A terminal ends its lines with CR LF. The CR is dropped instead of being escaped. */
    const char *at = text->data, *end = at + text->length;
    for (const char *pair; (pair = memmem(at, (size_t)(end - at), "\r\n", 2)); at = pair + 1)
        text_add_printable(out, at, (size_t)(pair - at), "\n\t");
    text_add_printable(out, at, (size_t)(end - at), "\n\t");
    if (end[-1] != '\n')
        buffer_add_char(out, '\n');
}

/* sbxrun's own lines come first, so that the command's output cannot pose as them. */
void result_add_text(struct buffer *out, const struct result *result)
{
    bool in_compile = result->stage && strcmp(result->stage, "compile") == 0;
    buffer_printf(out, "%s%s: exit code %d, %" PRIu64 " ms\n", status_name(result->status),
                  in_compile ? " while compiling" : "", result->exit_code, result->duration_ms);
    if (result->error)
        text_add_line(out, "error", result->error);
    for (size_t i = 0; i < result->denial_count; i++) {
        const struct denial *denial = &result->denials[i];
        AUTO_FREE char *text = format_string("%s %s (%s)", denial_kinds[denial->kind], denial->what,
                                             denial->hint ?: "");
        text_add_line(out, "denied", text);
    }
    STRLIST_EACH (warning, &result->warnings)
        text_add_line(out, "warning", warning);
    buffer_add(out, result->extra_text.data, result->extra_text.length);
    for (int stream = STREAM_STDOUT; stream <= STREAM_STDERR; stream++)
        add_stream(out, stream_names[stream], &result->output[stream]);
}

static void warn_of_incomplete_changes(struct result *result, const struct error *error)
{
    strlist_printf(&result->warnings, "the list of changes is incomplete: %s", error->text);
}

void result_add_final_changes(struct result *result, const struct sandbox_info *info,
                              struct workspace *workspace)
{
    struct error error;
    if (workspace_list_changes(workspace, &info->secrets, &result->extra_json, &result->extra_text,
                               &error) < 0)
        warn_of_incomplete_changes(result, &error);
}

void result_add_current_changes(struct result *result, const struct sandbox_info *info)
{
    struct error error;
    if (info->layer && view_changes(info->layer, &info->secrets, &result->extra_json,
                                    &result->extra_text, &error) < 0)
        warn_of_incomplete_changes(result, &error);
}
