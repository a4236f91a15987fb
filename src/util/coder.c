#include "util/coder.h"

#include "util/memory.h"

#include <string.h>

static const char *take(struct coder *coder, size_t size)
{
    coder->cut_short |= size > coder->left;
    if (coder->cut_short)
        return NULL;
    coder->in += size;
    coder->left -= size;
    return coder->in - size;
}

void code_bytes(struct coder *coder, void *bytes, size_t size)
{
    const char *source = coder->out ? NULL : take(coder, size);
    if (coder->out)
        buffer_add(coder->out, bytes, size);
    else if (source)
        memcpy(bytes, source, size);
}

void code_text(struct coder *coder, char **text)
{
    size_t size = *text ? strlen(*text) + 1 : 0;
    code_bytes(coder, &size, sizeof size);
    const char *source = coder->out || !size ? NULL : take(coder, size);
    if (coder->out)
        buffer_add(coder->out, *text, size);
    else if (source)
        *text = copy_bytes(source, size - 1);
}

void code_list(struct coder *coder, struct strlist *list)
{
    for (size_t i = 0;; i++) {
        char *item = i < list->count ? list->items[i] : NULL;
        code_text(coder, &item);
        if (!item)
            return;
        if (!coder->out)
            strlist_add_owned(list, item);
    }
}

void code_buffer(struct coder *coder, struct buffer *buffer)
{
    size_t size = buffer->length;
    CODE_VALUE(coder, size);
    const char *source = coder->out ? NULL : take(coder, size);
    if (coder->out)
        buffer_add(coder->out, buffer->data, size);
    else if (source)
        buffer_add(buffer, source, size);
}
