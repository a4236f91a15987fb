#include "cli/events.h"

#include "json.h"
#include "util/text.h"

static void begin(struct buffer *line, const char *name)
{
    json_begin_object(line, NULL);
    json_put_string(line, "event", name);
}

static void end(struct buffer *line)
{
    json_end_object(line);
    buffer_add_char(line, '\n');
}

void event_add_start(struct buffer *line)
{
    begin(line, "start");
    end(line);
}

void event_add_output(struct buffer *line, enum stream stream, const char *bytes, size_t length,
                      bool base64)
{
    AUTO_BUFFER struct buffer encoded = {0};
    if (base64)
        text_add_base64(&encoded, bytes, length);
    begin(line, stream == STREAM_STDOUT ? "stdout" : "stderr");
    json_put_bytes(line, "data", encoded.data ?: bytes, encoded.data ? encoded.length : length);
    end(line);
}

void event_add_denial(struct buffer *line, const struct denial *denial)
{
    begin(line, "denial");
    denial_put_members(line, denial);
    end(line);
}

void event_add_omitted(struct buffer *line, uint64_t bytes)
{
    begin(line, "omitted");
    json_put_int(line, "bytes", (int64_t)bytes);
    end(line);
}
