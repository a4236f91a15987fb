/* Some servers repeat a token, in an error message or on a debugging page, and a command could
 * ask for just that. So responses are searched. Each replacement is as long as what it replaces,
 * which leaves every length in the framing true.
 *
 * A secret can be split between two reads, so the last bytes may have to wait. Which of them wait
 * must not depend on the secret: if only a true prefix did, a command could have its own guesses
 * echoed, and learn one character after another from what arrives late. So any unfinished word
 * waits, up to the length of the longest secret.
 *
 * References: CWE-203.
 * Tests: tests/unit/echo_mask_test.c, tests/fuzz/opened_http_fuzzer.c, tests/credentials.bats */
#include "proxy/echo_mask.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

void echo_mask_add_exact(struct echo_mask *mask, const char *secret, const char *replacement)
{
    size_t length = strlen(secret);
    strlist_add(&mask->pairs, secret);
    /* A form with escapes is longer than the placeholder's, which needs none. */
    struct buffer padded = {0};
    buffer_add(&padded, replacement, strnlen(replacement, length));
    while (padded.length < length)
        buffer_add_char(&padded, '_');
    strlist_add_owned(&mask->pairs, buffer_take(&padded));
    mask->longest = length > mask->longest ? length : mask->longest;
    for (; *secret; secret++)
        mask->is_in_secret[(unsigned char)*secret] = true;
}

/* The base64 digits that depend on the text alone, if `offset` bytes of a group come before it. */
static char *base64_within(const char *text, size_t offset)
{
    AUTO_FREE char *shifted = format_string("%*s%s", (int)offset, "", text);
    AUTO_BUFFER struct buffer digits = {0};
    text_add_base64(&digits, shifted, strlen(shifted));
    size_t first = (offset * 8 + 5) / 6, end = strlen(shifted) * 8 / 6;
    return copy_bytes(digits.data + first, end - first);
}

static void add_escaped_forms(struct echo_mask *mask, const char *value, const char *placeholder)
{
    AUTO_BUFFER struct buffer url = {0}, json = {0};
    for (const char *at = value; *at; at++) {
        bool is_plain = isalnum((unsigned char)*at) || strchr("-._~", *at);
        buffer_printf(&url, is_plain ? "%c" : "%%%02X", (unsigned char)*at);
        buffer_printf(&json, strchr("/\"\\", *at) ? "\\%c" : "%c", *at);
    }
    if (url.length > strlen(value))
        echo_mask_add_exact(mask, url.data, placeholder);
    if (json.length > strlen(value))
        echo_mask_add_exact(mask, json.data, placeholder);
}

void echo_mask_add(struct echo_mask *mask, const char *value, const char *placeholder)
{
    for (size_t offset = 0; offset < 3; offset++) {
        AUTO_FREE char *secret = base64_within(value, offset);
        AUTO_FREE char *replacement = base64_within(placeholder, offset);
        echo_mask_add_exact(mask, secret, replacement);
    }
    add_escaped_forms(mask, value, placeholder);
    echo_mask_add_exact(mask, value, placeholder);
}

void echo_mask_free(struct echo_mask *mask)
{
    strlist_free(&mask->pairs);
    *mask = (struct echo_mask){0};
}

static bool is_in_word(const struct echo_mask *mask, unsigned char byte)
{
    return isalnum(byte) || (byte && strchr("-._~+/=%\\", byte)) || mask->is_in_secret[byte];
}

size_t echo_mask_apply(const struct echo_mask *mask, char *bytes, size_t length, bool is_last)
{
    char *end = bytes + length;
    /* From the last pair to the first. */
    for (size_t i = mask->pairs.count; i && length; i -= 2) {
        const char *secret = mask->pairs.items[i - 2];
        size_t size = strlen(secret);
        for (char *at = bytes; (at = memmem(at, (size_t)(end - at), secret, size)); at += size)
            memcpy(at, mask->pairs.items[i - 1], size);
    }
    size_t held = 0;
    while (!is_last && held < length && held + 1 < mask->longest &&
           is_in_word(mask, (unsigned char)bytes[length - 1 - held]))
        held++;
    return length - held;
}
