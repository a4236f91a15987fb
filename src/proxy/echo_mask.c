/* Some servers repeat a token, in an error message or on a debugging page, and a command could
 * ask for just that. So responses are searched. Each replacement is as long as what it replaces,
 * which leaves every length in the framing true.
 *
 * A secret can be split between two reads, so the last bytes may have to wait. Which of them wait
 * must not depend on the secret: if only a true prefix did, a command could have its own guesses
 * echoed, and learn one character after another from what arrives late. So any unfinished word
 * waits, up to the length of the longest secret.
 *
 * The time that a search takes could tell the same, since memmem() slows down where the text
 * resembles what it looks for. So it runs only after a filter has found 16 bytes from a secret's
 * end. The filter compares keyed hashes, for which a near miss is like any other miss.
 *
 * References: CWE-203, CWE-208.
 * Tests: tests/unit/echo_mask_test.c, tests/fuzz/opened_http_fuzzer.c, tests/credentials.bats */
#include "proxy/echo_mask.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/random.h>

#define WINDOW 16
/* A token's start may be easy to guess, as the header of a JWT is. */
#define LONGEST_TAIL 32
#define BITMAP_BITS 15

static uint64_t hash_key[2];

static uint64_t hash_window(const char *bytes)
{
    uint64_t words[2];
    memcpy(words, bytes, WINDOW);
    unsigned __int128 product =
        (unsigned __int128)(words[0] ^ hash_key[0]) * (words[1] ^ hash_key[1]);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Each window of the secret's tail is known, so the filter can step over most of the text. */
static void add_to_filter(struct echo_mask *mask, const char *secret, const char *replacement)
{
    for (; *secret && *secret == *replacement; replacement++) /* the command knows this part */
        secret++;
    secret += strlen(secret) > LONGEST_TAIL ? strlen(secret) - LONGEST_TAIL : 0;
    if (strlen(secret) < WINDOW ||
        (!hash_key[0] && getrandom(hash_key, sizeof hash_key, 0) != sizeof hash_key)) {
        mask->has_short_secret = true;
        return;
    }
    size_t count = strlen(secret) - WINDOW + 1;
    mask->stride = mask->stride && mask->stride < count ? mask->stride : count;
    mask->bitmap = mask->bitmap ?: allocate((1U << BITMAP_BITS) / 8);
    mask->hashes = reallocate(mask->hashes, mask->hash_count + count, sizeof *mask->hashes);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hash_window(secret + i), bit = hash >> (64 - BITMAP_BITS);
        mask->hashes[mask->hash_count++] = hash;
        mask->bitmap[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
}

static bool may_hold_secret(const struct echo_mask *mask, const char *bytes, size_t length)
{
    for (size_t at = 0; mask->stride && at + WINDOW <= length; at += mask->stride) {
        uint64_t hash = hash_window(bytes + at), bit = hash >> (64 - BITMAP_BITS);
        if (!(mask->bitmap[bit / 8] & 1U << bit % 8))
            continue;
        for (size_t i = 0; i < mask->hash_count; i++)
            if (mask->hashes[i] == hash)
                return true;
    }
    return mask->has_short_secret;
}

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

static void add_form(struct echo_mask *mask, const char *secret, const char *replacement)
{
    echo_mask_add_exact(mask, secret, replacement);
    add_to_filter(mask, secret, replacement);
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
        add_form(mask, url.data, placeholder);
    if (json.length > strlen(value))
        add_form(mask, json.data, placeholder);
}

void echo_mask_add(struct echo_mask *mask, const char *value, const char *placeholder)
{
    for (size_t offset = 0; offset < 3; offset++) {
        AUTO_FREE char *secret = base64_within(value, offset);
        AUTO_FREE char *replacement = base64_within(placeholder, offset);
        add_form(mask, secret, replacement);
    }
    add_escaped_forms(mask, value, placeholder);
    add_form(mask, value, placeholder);
}

void echo_mask_free(struct echo_mask *mask)
{
    strlist_free(&mask->pairs);
    free(mask->hashes);
    free(mask->bitmap);
    *mask = (struct echo_mask){0};
}

static bool is_in_word(const struct echo_mask *mask, unsigned char byte)
{
    return isalnum(byte) || (byte && strchr("-._~+/=%\\", byte)) || mask->is_in_secret[byte];
}

size_t echo_mask_apply(const struct echo_mask *mask, char *bytes, size_t length, bool is_last)
{
    char *end = bytes + length;
    bool is_suspect = length && may_hold_secret(mask, bytes, length);
    for (size_t i = mask->pairs.count; is_suspect && i; i -= 2) {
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
