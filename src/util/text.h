/* Untrusted bytes as text: UTF-8, terminals, shells and base64. */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>

#define UTF8_REPLACEMENT "\xEF\xBF\xBD"

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool is_among(const char *word, const char *words);

/* The length of the valid character at `bytes`, or 0 if there is none. */
size_t utf8_character_length(const char *bytes, size_t length);
/* The length without a last character that more bytes could still complete. */
size_t utf8_complete_length(const char *bytes, size_t length);
bool utf8_is_valid(const char *bytes, size_t length);

/* Adds text with control and invalid bytes as \xNN. `keep` names those to leave, such as "\n\t". */
void text_add_printable(struct buffer *out, const char *bytes, size_t length, const char *keep);
/* Adds the line "label: text", with the text made printable. */
void text_add_line(struct buffer *out, const char *label, const char *text);
/* Adds one shell word, on one line, quoted only where it has to be. */
void text_add_shell_word(struct buffer *out, const char *word);
void text_add_base64(struct buffer *out, const char *bytes, size_t length);
/* Passes over white space and padding. Returns false at any other byte that is no digit. */
bool text_decode_base64(struct buffer *out, const char *text, size_t length);
