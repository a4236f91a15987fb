#include "job/output_reader.h"

#include "util/memory.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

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

#define DEFAULT_PIPE_SIZE 65536
#define LARGE_PIPE_SIZE 262144
/* Another job of the sandbox could hold the pipe and write for ever. */
#define MAX_LEFTOVER (4 << 20)

static void take_text(struct output_reader *reader, const char *bytes, size_t length, bool is_last)
{
    if (!reader->secrets->count && !reader->observer->output) {
        capture_add(&reader->capture, bytes, length);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&reader->undecided, bytes, length);
    mask_secrets(reader->secrets, &reader->undecided, is_last, &text);
    capture_add(&reader->capture, text.data, text.length);
    if (text.length && reader->observer->output)
        reader->observer->output(reader->owner, reader->stream, text.data, text.length);
}

/* Returns whether there may be more to read right now. */
static bool read_some(struct output_reader *reader)
{
    static char chunk[LARGE_PIPE_SIZE];
    ssize_t got = read(reader->watch.fd, chunk, sizeof chunk);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            watch_close(&reader->watch);
        return false;
    }
    /* Only for a command that needs it: large pipes count against a limit for the whole user. */
    if (got >= DEFAULT_PIPE_SIZE && !reader->has_grown) {
        reader->has_grown = true;
        (void)fcntl(reader->watch.fd, F_SETPIPE_SZ, LARGE_PIPE_SIZE);
    }
    reader->bytes += (uint64_t)got;
    if (reader->observer->raw_output)
        reader->observer->raw_output(reader->owner, reader->stream, chunk, (size_t)got);
    take_text(reader, chunk, (size_t)got, false);
    return true;
}

static void on_readable(void *owner, short events)
{
    (void)events;
    read_some(owner);
}

void output_reader_connect(struct output_reader *reader, struct loop *loop, int fd)
{
    if (fd >= 0)
        watch_start(&reader->watch, loop, fd, POLLIN, on_readable, reader);
}

void output_reader_drain(struct output_reader *reader)
{
    uint64_t most = reader->bytes + MAX_LEFTOVER;
    while (reader->watch.loop && reader->bytes < most && read_some(reader))
        ;
}

void output_reader_finish(struct output_reader *reader, struct result *result)
{
    output_reader_drain(reader);
    watch_close(&reader->watch);
    if (reader->undecided.length)
        take_text(reader, NULL, 0, true);
    buffer_free(&reader->undecided);
    result->output_bytes[reader->stream] = reader->bytes;
    if (capture_finish(&reader->capture, &result->output[reader->stream]))
        result->truncated = true;
}
