#include "run/capture.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static uint64_t head_size(const struct capture *capture)
{
    return capture->limit - capture->limit / 2;
}

void capture_add(struct capture *capture, const char *bytes, size_t length)
{
    uint64_t room = head_size(capture) - capture->head.length, ring = capture->limit / 2;
    size_t taken = length < room ? length : room;
    buffer_add(&capture->head, bytes, taken);
    capture->total += length;
    size_t rest = length - taken < ring ? length - taken : ring;
    if (rest == 0)
        return;
    if (!capture->tail)
        capture->tail = allocate(ring);
    size_t start = (capture->total - rest - head_size(capture)) % ring;
    size_t first = rest < ring - start ? rest : ring - start;
    memcpy(capture->tail + start, bytes + length - rest, first);
    memcpy(capture->tail, bytes + length - rest + first, rest - first);
}

bool capture_finish(struct capture *capture, struct buffer *out)
{
    AUTO_FREE char *ring = TAKE(capture->tail);
    uint64_t size = capture->limit / 2, past_head = capture->total - capture->head.length;
    *out = capture->head;
    capture->head = (struct buffer){0};
    if (past_head <= size) {
        buffer_add(out, ring, past_head);
        return false;
    }
    AUTO_BUFFER struct buffer tail = {0};
    if (size) {
        buffer_add(&tail, ring + past_head % size, size - past_head % size);
        buffer_add(&tail, ring, past_head % size);
    }
    size_t skip = 0;
    while (skip < 3 && skip < tail.length && (tail.data[skip] & 0xC0) == 0x80)
        skip++;
    buffer_resize(out, utf8_complete_length(out->data, out->length));
    buffer_printf(out, "\n[... %" PRIu64 " bytes omitted ...]\n",
                  capture->total - out->length - (tail.length - skip));
    buffer_add(out, buffer_string(&tail) + skip, tail.length - skip);
    return true;
}

/* The length of the longest secret at `text`, or SIZE_MAX if more text could make a longer one. */
static size_t secret_length(const struct strlist *secrets, const char *text, size_t length,
                            bool is_last)
{
    size_t longest = 0;
    STRLIST_EACH (secret, secrets) {
        if (*secret != *text)
            continue;
        size_t size = strlen(secret);
        if (size > length && !is_last && memcmp(text, secret, length) == 0)
            return SIZE_MAX;
        if (size <= length && size > longest && memcmp(text, secret, size) == 0)
            longest = size;
    }
    return longest;
}

void mask_secrets(const struct strlist *secrets, struct buffer *pending, bool is_last,
                  struct buffer *out)
{
    const char *text = buffer_string(pending);
    size_t end = is_last ? pending->length : utf8_complete_length(text, pending->length);
    size_t copied = 0;
    for (size_t at = 0; secrets->count && at < end;) {
        size_t length = secret_length(secrets, text + at, end - at, is_last);
        if (length == SIZE_MAX) {
            end = at;
        } else if (length) {
            buffer_add(out, text + copied, at - copied);
            buffer_add_string(out, SECRET_MASK);
            copied = at += length;
        } else {
            at++;
        }
    }
    buffer_add(out, text + copied, end - copied);
    buffer_consume(pending, end);
}

char *masked_string(const struct strlist *secrets, const char *text)
{
    AUTO_BUFFER struct buffer pending = {0};
    struct buffer masked = {0};
    buffer_add_string(&pending, text);
    mask_secrets(secrets, &pending, true, &masked);
    return buffer_take(&masked);
}
