/* Checks text against RFC 8259 before cJSON sees it, and builds no tree. On its own cJSON accepts
 * trailing garbage, invalid UTF-8, control characters and leading zeros, has no limit on the number
 * of values, and gives no cause for an error. */
#include "json/json_scan.h"

#include "json.h"
#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

/* Text that is only checked may nest deeper, though not past what common readers take. */
#define CHECK_ONLY_MAX_DEPTH 120

struct scanner {
    const char *text;
    size_t length, at;
    unsigned line, depth, max_depth;
    struct json_outline *outline;
    size_t sanitized_up_to;
    struct error *error;
};

static int scan_value(struct scanner *scanner, size_t key_start);

int json_fail_at(struct error *error, const char *text, size_t offset)
{
    unsigned line = 1, column = 1;
    for (size_t i = 0; i < offset; i++) {
        column = text[i] == '\n' ? 1 : column + ((text[i] & 0xC0) != 0x80);
        line += text[i] == '\n';
    }
    return fail_context(error, "line %u, column %u", line, column);
}

static int refuse(const struct scanner *scanner, const char *cause)
{
    fail(scanner->error, "%s", cause);
    return json_fail_at(scanner->error, scanner->text, scanner->at);
}

/* The next byte, or -1 at the end. */
static int peek(const struct scanner *scanner)
{
    return scanner->at < scanner->length ? (unsigned char)scanner->text[scanner->at] : -1;
}

static bool looking_at(const struct scanner *scanner, const char *word)
{
    size_t length = strlen(word);
    return scanner->length - scanner->at >= length &&
           memcmp(scanner->text + scanner->at, word, length) == 0;
}

static bool skip(struct scanner *scanner, const char *word)
{
    bool found = looking_at(scanner, word);
    scanner->at += found ? strlen(word) : 0;
    return found;
}

static bool allows_comments(const struct scanner *scanner)
{
    return scanner->outline && scanner->outline->blanked;
}

/* 0 if no comment starts here, or if it is never closed. */
static size_t comment_length(const struct scanner *scanner)
{
    const char *start = scanner->text + scanner->at;
    size_t left = scanner->length - scanner->at, length = 0;
    if (looking_at(scanner, "/*")) {
        const char *end = memmem(start + 2, left - 2, "*/", 2);
        return end ? (size_t)(end + 2 - start) : 0;
    }
    if (looking_at(scanner, "//"))
        while (length < left && start[length] != '\n' && start[length] != '\r')
            length++;
    return length;
}

static void skip_space(struct scanner *scanner)
{
    for (int c; (c = peek(scanner)) >= 0;) {
        size_t length = c == ' ' || c == '\n' || c == '\r' || c == '\t';
        if (c == '/' && allows_comments(scanner)) {
            length = comment_length(scanner);
            memset(scanner->outline->blanked + scanner->at, ' ', length);
        }
        if (length == 0)
            return;
        while (length--)
            scanner->line += scanner->text[scanner->at++] == '\n';
    }
}

/* Names the usual slips of hand-written JSON. */
static int unexpected(const struct scanner *scanner, const char *expected)
{
    if (allows_comments(scanner) && looking_at(scanner, "/*") && !comment_length(scanner))
        return refuse(scanner, "a comment that is never closed (end it with */)");
    if (allows_comments(scanner) && looking_at(scanner, "#"))
        return refuse(scanner, "'#' does not start a comment (write //)");
    if (looking_at(scanner, "//") || looking_at(scanner, "/*") || looking_at(scanner, "#"))
        return refuse(scanner, "JSON has no comments (remove the comment)");
    if (looking_at(scanner, "'") || looking_at(scanner, "\u201C") || looking_at(scanner, "\u2018"))
        return refuse(scanner, "JSON strings take straight double quotes (write \"text\")");
    if (looking_at(scanner, "```"))
        return refuse(scanner, "a Markdown code fence (remove its lines)");
    if (looking_at(scanner, "NaN") || looking_at(scanner, "Infinity"))
        return refuse(scanner, "JSON has no NaN or Infinity");
    if (looking_at(scanner, "\uFEFF"))
        return refuse(scanner, "a byte order mark (remove it)");
    if (looking_at(scanner, "\u00A0"))
        return refuse(scanner, "a no-break space (write a plain space)");
    int found = peek(scanner);
    if (found < 0)
        fail(scanner->error, "expected %s, but the text ends", expected);
    else if (found < 0x80 && isprint(found))
        fail(scanner->error, "expected %s, found '%c'", expected, found);
    else
        fail(scanner->error, "expected %s, found the byte 0x%02x", expected, (unsigned)found);
    return json_fail_at(scanner->error, scanner->text, scanner->at);
}

/* Has cJSON see `replacement` for the text from `start` up to here. */
static void substitute(struct scanner *scanner, size_t start, const char *replacement)
{
    if (!scanner->outline)
        return;
    struct buffer *sanitized = &scanner->outline->sanitized;
    const char *text = scanner->outline->blanked ?: scanner->text;
    buffer_add(sanitized, text + scanner->sanitized_up_to, start - scanner->sanitized_up_to);
    buffer_add_string(sanitized, replacement);
    scanner->sanitized_up_to = scanner->at;
}

/* Reads \uXXXX. Returns -1 if that is not what comes next. */
static int scan_code_unit(struct scanner *scanner)
{
    if (!skip(scanner, "\\u"))
        return -1;
    int unit = 0;
    for (int i = 0; i < 4; i++, scanner->at++) {
        int digit = peek(scanner);
        if (!isxdigit(digit))
            return -1;
        unit = unit * 16 + (isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return unit;
}

static bool is_high_surrogate(int unit)
{
    return unit >= 0xD800 && unit <= 0xDBFF;
}

static bool is_low_surrogate(int unit)
{
    return unit >= 0xDC00 && unit <= 0xDFFF;
}

static int scan_escape(struct scanner *scanner, bool in_key)
{
    size_t start = scanner->at++;
    if (peek(scanner) > 0 && strchr("\"\\/bfnrt", peek(scanner))) {
        scanner->at++;
        return 0;
    }
    scanner->at = start;
    int unit = scan_code_unit(scanner);
    const char *cause = NULL;
    if (unit < 0)
        cause = "an invalid escape in a string (write a backslash as \\\\)";
    else if (!scanner->outline)
        return 0;
    else if (unit == 0 && in_key)
        cause = "a key holds \\u0000 (remove it)";
    else if (unit == 0)
        substitute(scanner, start, JSON_NUL_SUBSTITUTE);
    else if (is_low_surrogate(unit) ||
             (is_high_surrogate(unit) && !is_low_surrogate(scan_code_unit(scanner))))
        cause = "half of a surrogate pair (write the whole character)";
    if (!cause)
        return 0;
    scanner->at = start;
    return refuse(scanner, cause);
}

static int scan_string(struct scanner *scanner, bool is_key)
{
    scanner->at++;
    for (int c; (c = peek(scanner)) != '"';) {
        if (c < 0)
            return unexpected(scanner, "the string's closing quote");
        if (c < 0x20)
            return refuse(scanner, "a line break or control character inside a string (close the "
                                   "string, or write an escape such as \\n)");
        if (c == '\\') {
            if (scan_escape(scanner, is_key) < 0)
                return -1;
            continue;
        }
        size_t left = scanner->length - scanner->at;
        size_t step = c < 0x80 ? 1 : utf8_character_length(scanner->text + scanner->at, left);
        if (step == 0)
            return refuse(scanner, "invalid UTF-8 (save the text as UTF-8)");
        scanner->at += step;
    }
    scanner->at++;
    return 0;
}

static int scan_digits(struct scanner *scanner)
{
    if (!isdigit(peek(scanner)))
        return unexpected(scanner, "a digit");
    while (isdigit(peek(scanner)))
        scanner->at++;
    return 0;
}

static int scan_number(struct scanner *scanner)
{
    size_t start = scanner->at;
    skip(scanner, "-");
    if (!skip(scanner, "0") && scan_digits(scanner) < 0)
        return -1;
    if (isdigit(peek(scanner)))
        return refuse(scanner, "a number with a leading zero (remove the zero)");
    if (skip(scanner, ".") && scan_digits(scanner) < 0)
        return -1;
    if (skip(scanner, "e") || skip(scanner, "E")) {
        if (!skip(scanner, "+"))
            skip(scanner, "-");
        if (scan_digits(scanner) < 0)
            return -1;
    }
    if (isalpha(peek(scanner)))
        return refuse(scanner, "a letter after a number (put a value with a unit in quotes)");
    substitute(scanner, start, "0");
    return 0;
}

static int scan_member(struct scanner *scanner)
{
    size_t key_start = scanner->at;
    if (peek(scanner) != '"')
        return unexpected(scanner, "a key in double quotes");
    if (scan_string(scanner, true) < 0)
        return -1;
    skip_space(scanner);
    return skip(scanner, ":") ? scan_value(scanner, key_start) : unexpected(scanner, "':'");
}

static int scan_container(struct scanner *scanner, bool is_object)
{
    const char *closer = is_object ? "}" : "]";
    if (++scanner->depth > scanner->max_depth) {
        fail(scanner->error, "nested deeper than the limit of %u levels", scanner->max_depth);
        return json_fail_at(scanner->error, scanner->text, scanner->at);
    }
    scanner->at++;
    skip_space(scanner);
    while (!skip(scanner, closer)) {
        if ((is_object ? scan_member(scanner) : scan_value(scanner, 0)) < 0)
            return -1;
        skip_space(scanner);
        if (looking_at(scanner, closer))
            continue;
        size_t comma = scanner->at;
        if (!skip(scanner, ","))
            return unexpected(scanner, is_object ? "',' or '}'" : "',' or ']'");
        skip_space(scanner);
        if (!looking_at(scanner, closer))
            continue;
        if (!allows_comments(scanner)) {
            scanner->at = comma;
            return refuse(scanner, "a trailing comma (remove it)");
        }
        scanner->outline->blanked[comma] = ' ';
    }
    scanner->depth--;
    return 0;
}

static int scan_any(struct scanner *scanner)
{
    int c = peek(scanner);
    if (c == '{' || c == '[')
        return scan_container(scanner, c == '{');
    if (c == '"')
        return scan_string(scanner, false);
    if (c == '-' || isdigit(c))
        return scan_number(scanner);
    if (skip(scanner, "true") || skip(scanner, "false") || skip(scanner, "null"))
        return 0;
    if (looking_at(scanner, "True") || looking_at(scanner, "False") || looking_at(scanner, "None"))
        return refuse(scanner, "not a JSON word (write true, false or null)");
    return unexpected(scanner, "a value");
}

static int scan_value(struct scanner *scanner, size_t key_start)
{
    skip_space(scanner);
    struct json_outline *outline = scanner->outline;
    if (!outline)
        return scan_any(scanner);
    if (outline->count == JSON_MAX_VALUES) {
        fail(scanner->error, "more values than the limit of %d", JSON_MAX_VALUES);
        return json_fail_at(scanner->error, scanner->text, scanner->at);
    }
    if (outline->count == outline->capacity) {
        outline->capacity = outline->capacity * 2 + 32;
        outline->spans = reallocate(outline->spans, outline->capacity, sizeof *outline->spans);
    }
    size_t index = outline->count++, start = scanner->at;
    unsigned line = scanner->line;
    int status = scan_any(scanner);
    outline->spans[index] = (struct json_span){start, scanner->at - start, key_start, line};
    return status;
}

int json_scan(const char *text, size_t length, struct json_outline *outline, struct error *error)
{
    struct scanner scanner = {
        .text = text ? text : "",
        .length = length,
        .line = 1,
        .max_depth = outline ? JSON_MAX_DEPTH : CHECK_ONLY_MAX_DEPTH,
        .outline = outline,
        .error = error,
    };
    if (scan_value(&scanner, 0) < 0)
        return -1;
    skip_space(&scanner);
    if (scanner.at < length)
        return unexpected(&scanner, "nothing more after the value");
    substitute(&scanner, length, "");
    return 0;
}

void json_outline_free(struct json_outline *outline)
{
    free(outline->spans);
    free(outline->blanked);
    buffer_free(&outline->sanitized);
}
