#include "proxy/websocket.h"

enum { EXTENSION_BITS = 0x70, MASK_BIT = 0x80, LENGTH_IN_2_BYTES = 126, LENGTH_IN_8_BYTES = 127 };

ssize_t websocket_parse_header(const struct buffer *in, uint64_t *payload_length)
{
    const uint8_t *bytes = (const uint8_t *)in->data;
    if (in->length < 2)
        return 0;
    if ((bytes[0] & EXTENSION_BITS) || (bytes[1] & MASK_BIT))
        return -1;
    size_t size = bytes[1] == LENGTH_IN_8_BYTES ? 10 : bytes[1] == LENGTH_IN_2_BYTES ? 4 : 2;
    if (in->length < size)
        return 0;
    *payload_length = size == 2 ? bytes[1] : 0;
    for (size_t i = 2; i < size; i++)
        *payload_length = *payload_length << 8 | bytes[i];
    return *payload_length > INT64_MAX ? -1 : (ssize_t)size;
}
