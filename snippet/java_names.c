/* javac wants the file named after the public type, and java the name of the type that has main().
 * Only the words outside comments and literals are read: the compiler judges the rest. */
#include "snippet/languages.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_NAME 200

struct lexer {
    const char *at;
    int depth; /* of braces */
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || (byte & 0x80) || (byte && strchr("_$.", byte));
}

static const char *past_closer(const char *at, const char *closer, bool has_escapes)
{
    while (*at && !starts_with(at, closer))
        at += has_escapes && at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + strlen(closer) : at;
}

static void skip_to_word(struct lexer *lexer)
{
    for (const char *at; *(at = lexer->at) && !is_word_byte(*at);) {
        lexer->depth += (*at == '{') - (*at == '}');
        if (starts_with(at, "//") || starts_with(at, "/*"))
            lexer->at = past_closer(at + 2, at[1] == '/' ? "\n" : "*/", false);
        else if (starts_with(at, "\"\"\""))
            lexer->at = past_closer(at + 3, "\"\"\"", true);
        else if (*at == '"' || *at == '\'')
            lexer->at = past_closer(at + 1, *at == '"' ? "\"" : "'", true);
        else
            lexer->at++;
    }
}

struct word {
    char text[LONGEST_NAME + 1];
};

/* Empty at the end of the code. */
static struct word next_word(struct lexer *lexer)
{
    struct word word = {0};
    skip_to_word(lexer);
    for (size_t length = 0; is_word_byte(*lexer->at); lexer->at++)
        if (length < LONGEST_NAME)
            word.text[length++] = *lexer->at;
    return word;
}

void java_find_names(const char *code, size_t length, char **file, char **entry)
{
    AUTO_FREE char *text = copy_bytes(code, length);
    struct lexer lexer = {.at = text};
    struct word package = {0}, type = {"Main"}, public_type = {"Main"}, main_type = {0};
    bool is_public = false;
    for (struct word word, previous = {0}; (word = next_word(&lexer)).text[0]; previous = word) {
        if (lexer.depth == 1 && is_among(previous.text, "void") && is_among(word.text, "main")) {
            if (!main_type.text[0] || strcmp(type.text, public_type.text) == 0)
                main_type = type;
        } else if (lexer.depth == 0 && is_among(previous.text, "package")) {
            package = word;
        } else if (lexer.depth == 0 && is_among(previous.text, "class interface enum record")) {
            type = word;
            public_type = is_public ? word : public_type;
            is_public = false;
        } else if (lexer.depth == 0 && is_among(word.text, "public")) {
            is_public = true;
        }
    }
    *file = format_string("%s.java", public_type.text);
    *entry = format_string("%s%s%s", package.text, package.text[0] ? "." : "",
                           main_type.text[0] ? main_type.text : public_type.text);
}
