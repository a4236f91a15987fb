/* Untrusted bytes as text. A terminal obeys the escape sequences in what it is sent, so a
 * command's output, or a file name that it chose, could erase lines of a report, forge others or
 * set the window's title.
 *
 * text_add_printable() and text_add_shell_word() write control characters as \xNN. They decode
 * UTF-8 first, because the C1 controls count too (0x9B acts as ESC [), and the same bytes are
 * harmless inside a longer character. Invalid and overlong sequences are escaped byte by byte,
 * so that a lenient terminal cannot read a control character into them.
 *
 * References: console_codes(4), CWE-150.
 * Tests: tests/output.bats, tests/workspace.bats, tests/unit/text_test.c */
#include "util/text.h"

#include <stdint.h>
#include <string.h>

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool is_among(const char *word, const char *words)
{
    size_t length = strlen(word);
    if (length == 0 || strchr(word, ' '))
        return false;
    for (const char *at = words; (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

/* The length that the character at `bytes` claims, if the bytes at hand agree with it; else 0. */
static size_t claimed_length(const unsigned char *bytes, size_t length)
{
    unsigned char lead = bytes[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    size_t claimed = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
    unsigned char low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned char high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < claimed && i < length; i++, low = 0x80, high = 0xBF)
        if (bytes[i] < low || bytes[i] > high)
            return 0;
    return claimed;
}

size_t utf8_character_length(const char *bytes, size_t length)
{
    size_t claimed = length ? claimed_length((const unsigned char *)bytes, length) : 0;
    return claimed <= length ? claimed : 0;
}

size_t utf8_complete_length(const char *bytes, size_t length)
{
    for (size_t back = 1; back <= 3 && back <= length; back++)
        if (claimed_length((const unsigned char *)bytes + length - back, back) > back)
            return length - back;
    return length;
}

bool utf8_is_valid(const char *bytes, size_t length)
{
    for (size_t at = 0, step; at < length; at += step)
        if ((step = utf8_character_length(bytes + at, length - at)) == 0)
            return false;
    return true;
}

static bool is_printable(const char *character, size_t length)
{
    unsigned char lead = (unsigned char)character[0];
    if (length == 1)
        return lead >= 0x20 && lead != 0x7F;
    return length > 1 && !(lead == 0xC2 && (unsigned char)character[1] < 0xA0); /* C1 controls */
}

void text_add_printable(struct buffer *out, const char *bytes, size_t length, const char *keep)
{
    for (size_t at = 0; at < length;) {
        size_t step = utf8_character_length(bytes + at, length - at);
        if (is_printable(bytes + at, step) || (step == 1 && bytes[at] && strchr(keep, bytes[at]))) {
            buffer_add(out, bytes + at, step);
            at += step;
        } else {
            buffer_printf(out, "\\x%02x", (unsigned char)bytes[at++]);
        }
    }
}

void text_add_line(struct buffer *out, const char *label, const char *text)
{
    buffer_printf(out, "%s: ", label);
    text_add_printable(out, text, strlen(text), "");
    buffer_add_char(out, '\n');
}

void text_add_shell_word(struct buffer *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    size_t length = strlen(word);
    if (length && strspn(word, plain) == length) {
        buffer_add(out, word, length);
        return;
    }
    buffer_add_char(out, '\'');
    for (size_t at = 0; at < length;) {
        size_t step = utf8_character_length(word + at, length - at);
        if (word[at] == '\'') {
            buffer_add_string(out, "'\\''");
        } else if (is_printable(word + at, step)) {
            buffer_add(out, word + at, step);
        } else {
            buffer_printf(out, "'$'\\x%02x''", (unsigned char)word[at]);
            step = 1;
        }
        at += step;
    }
    buffer_add_char(out, '\'');
}

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void text_add_base64(struct buffer *out, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += 3) {
        size_t count = length - at < 3 ? length - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(unsigned char)bytes[at + i] << (16 - 8 * i);
        char quad[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++)
            quad[i] = base64_digits[(group >> (18 - 6 * i)) & 63];
        buffer_add(out, quad, sizeof quad);
    }
}

bool text_decode_base64(struct buffer *out, const char *text, size_t length)
{
    char *end = buffer_reserve(out, length);
    uint32_t bits = 0;
    size_t at = 0;
    for (unsigned count = 0; at < length; at++) {
        const char *digit = memchr(base64_digits, text[at], sizeof base64_digits - 1);
        if (!digit && !(text[at] && strchr(" \t\r\n=", text[at])))
            break;
        if (!digit)
            continue;
        bits = bits << 6 | (uint32_t)(digit - base64_digits);
        count += 6;
        if (count >= 8)
            *end++ = (char)(bits >> (count -= 8));
    }
    buffer_resize(out, (size_t)(end - out->data));
    return at == length;
}
