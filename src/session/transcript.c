#include "session/transcript.h"

#include "util/coder.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/number.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>

/* Trimming moves everything that is kept, so it waits until there is this much to drop. */
#define SLACK (TRANSCRIPT_KEEPS / 4)

struct header {
    uint16_t kind, length;
};

uint64_t transcript_lag(const struct transcript *transcript, struct transcript_cursor cursor)
{
    return excess(transcript->start.offset + transcript->entries.length, cursor.offset);
}

bool transcript_next(const struct transcript *transcript, struct transcript_cursor *cursor,
                     struct entry *entry)
{
    struct header header;
    if (cursor->offset < transcript->start.offset) {
        *entry = (struct entry){ENTRY_GAP, (const char *)&entry->omitted, sizeof entry->omitted,
                                transcript->start.output_bytes - cursor->output_bytes};
        *cursor = transcript->start;
        return true;
    }
    if (!transcript_lag(transcript, *cursor))
        return false;
    const char *at = transcript->entries.data + (cursor->offset - transcript->start.offset);
    memcpy(&header, at, sizeof header);
    *entry = (struct entry){header.kind, at + sizeof header, header.length, 0};
    cursor->offset += sizeof header + header.length;
    cursor->output_bytes += header.kind == ENTRY_DENIAL ? 0 : header.length;
    return true;
}

static void trim(struct transcript *transcript)
{
    struct transcript_cursor start = transcript->start, next = start;
    struct entry entry;
    while (transcript_next(transcript, &next, &entry) &&
           transcript_lag(transcript, next) >= TRANSCRIPT_KEEPS)
        start = next;
    buffer_consume(&transcript->entries, start.offset - transcript->start.offset);
    transcript->start = start;
}

static void add(struct transcript *transcript, enum entry_kind kind, const char *bytes,
                size_t length)
{
    struct header header = {(uint16_t)kind, (uint16_t)length};
    buffer_add(&transcript->entries, &header, sizeof header);
    buffer_add(&transcript->entries, bytes, length);
    if (transcript->entries.length > TRANSCRIPT_KEEPS + SLACK)
        trim(transcript);
}

void transcript_add_output(struct transcript *transcript, enum stream stream, const char *bytes,
                           size_t length)
{
    for (size_t part; length; bytes += part, length -= part) {
        part = length > MESSAGE_MAX_BODY ? utf8_complete_length(bytes, MESSAGE_MAX_BODY) : length;
        add(transcript, (enum entry_kind)stream, bytes, part);
    }
}

void transcript_add_denial(struct transcript *transcript, const struct denial *denial)
{
    const int most = MESSAGE_MAX_BODY / 2 - 2;
    AUTO_BUFFER struct buffer body = {0};
    buffer_printf(&body, "%c%.*s%c%.*s%c", denial->kind, most, denial->what, '\0', most,
                  denial->hint ?: "", '\0');
    add(transcript, ENTRY_DENIAL, body.data, body.length);
}

static void code_denials(struct coder *coder, struct result *result)
{
    CODE_VALUE(coder, result->denial_count);
    if (!coder->out)
        result->denials = allocate(result->denial_count * sizeof *result->denials + 1);
    for (size_t i = 0; i < result->denial_count; i++) {
        CODE_VALUE(coder, result->denials[i].kind);
        CODE_VALUE(coder, result->denials[i].count);
        code_text(coder, &result->denials[i].what);
        code_text(coder, &result->denials[i].hint);
    }
}

/* The result does not own its stage. */
static void code_stage(struct coder *coder, struct result *result)
{
    AUTO_FREE char *stage = copy_string(result->stage);
    code_text(coder, &stage);
    result->stage = !stage ? NULL : strcmp(stage, "compile") == 0 ? "compile" : "run";
}

static void code_result(struct coder *coder, struct result *result)
{
    CODE_VALUE(coder, result->status);
    CODE_VALUE(coder, result->exit_code);
    CODE_VALUE(coder, result->signal);
    CODE_VALUE(coder, result->duration_ms);
    CODE_VALUE(coder, result->cpu_ms);
    CODE_VALUE(coder, result->peak_memory_bytes);
    CODE_VALUE(coder, result->output_bytes);
    CODE_VALUE(coder, result->truncated);
    CODE_VALUE(coder, result->is_merged);
    code_text(coder, &result->error);
    code_text(coder, &result->backend);
    code_text(coder, &result->preset);
    code_list(coder, &result->layers);
    code_list(coder, &result->limits);
    code_list(coder, &result->warnings);
    code_buffer(coder, &result->output[STREAM_STDOUT]);
    code_buffer(coder, &result->output[STREAM_STDERR]);
    code_buffer(coder, &result->extra_json);
    code_buffer(coder, &result->extra_text);
    code_stage(coder, result);
    code_denials(coder, result);
}

static void code_all(struct coder *coder, struct transcript *transcript, struct result *result)
{
    CODE_VALUE(coder, transcript->start);
    code_buffer(coder, &transcript->entries);
    code_result(coder, result);
}

int transcript_pack(struct transcript *transcript, struct result *result)
{
    AUTO_BUFFER struct buffer packed = {0};
    code_all(&(struct coder){.out = &packed}, transcript, result);
    return memfd_text_create(&packed);
}

int transcript_unpack(int memfd, struct transcript *transcript, struct result *result)
{
    AUTO_BUFFER struct buffer packed = {0};
    if (memfd_text_read(memfd, &packed) < 0)
        return -1;
    struct coder coder = {.in = packed.data, .left = packed.length};
    code_all(&coder, transcript, result);
    errno = EBADMSG;
    return coder.cut_short || coder.left ? -1 : 0;
}
