#include "cli/batch_done.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How every result of a batch begins. */
#define RESULT_START "{\"id\":"
/* The statuses of requests that never ran, or that did not end by their own doing. */
#define UNFINISHED "cancelled invalid_policy setup_failed rate_limited not_found not_executable"

/* Strings count as the same however they were escaped. */
static char *key_of(const cJSON *id, uint64_t line)
{
    if (!id || id->type == cJSON_NULL)
        return format_string("line %" PRIu64, line);
    AUTO_BUFFER struct buffer key = {0};
    if (id->type == cJSON_String)
        json_put_bytes(&key, NULL, id->valuestring, json_length(id));
    else
        json_put_value(&key, NULL, id);
    return copy_string(key.data);
}

bool batch_done_has(const struct strlist *done, const cJSON *id, uint64_t line)
{
    AUTO_FREE char *key = done->count ? key_of(id, line) : NULL;
    return key && strlist_sorted_has(done, key);
}

/* Returns 1 for a whole line, and 0 for a result that was cut short. */
static int read_result(struct strlist *done, const char *text, size_t length, struct error *error)
{
    if (strspn(text, " \t\r\n") == length)
        return 1;
    AUTO_JSON cJSON *result = json_parse(text, length, error);
    if (!result && (starts_with(text, RESULT_START) || starts_with(RESULT_START, text)))
        return 0;
    const char *status = json_text(json_get(result, "status"));
    if (!status)
        return fail(error, "not a result (give a file that holds the output of --batch)");
    int64_t line = 0;
    json_integer(json_get(result, "line"), &line);
    if (!is_among(status, UNFINISHED))
        strlist_add_owned(done, key_of(json_get(result, "id"), (uint64_t)line));
    return 1;
}

static bool is_standard_output(int fd)
{
    struct stat file, output;
    return fstat(fd, &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(file.st_mode) &&
           same_file(&file, &output);
}

static int read_results(struct strlist *done, FILE *file, struct error *error)
{
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    off_t start = 0;
    ssize_t length;
    for (uint64_t line = 1; (length = getline(&text, &capacity, file)) > 0; line++) {
        int whole = read_result(done, text, (size_t)length, error);
        if (whole < 0)
            return fail_context(error, "line %" PRIu64, line);
        /* Without a newline, the next result would be joined to this line and lost. */
        if (text[length - 1] != '\n' && is_standard_output(fileno(file))) {
            if ((whole ? write_all(STDOUT_FILENO, "\n", 1) : ftruncate(STDOUT_FILENO, start)) < 0)
                return fail_errno(error, "cannot repair the last line");
            return 0;
        }
        start += length;
    }
    return feof(file) ? 0 : fail_errno(error, "cannot read it");
}

int batch_done_load(struct strlist *done, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : fail_errno(error, "--skip-done: cannot read %.300s", path);
    int status = read_results(done, file, error);
    fclose(file);
    strlist_sort(done);
    return status < 0 ? fail_context(error, "--skip-done: %.300s", path) : 0;
}
