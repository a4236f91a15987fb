#include "check.h"

#include "policy/credential.h"
#include "proxy/echo_mask.h"
#include "proxy/roots.h"
#include "util/memory.h"
#include "util/text.h"

#define VALUE "ghp_Decoy/0+Decoy1Decoy2"

static char *masked_in_pieces(const struct echo_mask *mask, const char *text)
{
    AUTO_BUFFER struct buffer pending = {0};
    struct buffer out = {0};
    while (*text) {
        size_t length = strnlen(text, 1 + random_below(12));
        buffer_add(&pending, text, length);
        text += length;
        size_t ready = echo_mask_apply(mask, pending.data, pending.length, !*text);
        buffer_add(&out, pending.data, ready);
        buffer_consume(&pending, ready);
        CHECK(pending.length < mask->longest);
    }
    return buffer_take(&out);
}

static void test_any_split_is_masked(const struct echo_mask *mask, const char *placeholder)
{
    for (int round = 0; round < 2000; round++) {
        int lead = (int)random_below(9);
        AUTO_FREE char *text = format_string("%.*s" VALUE VALUE " end", lead, "a ghp_Dec");
        AUTO_FREE char *wanted =
            format_string("%.*s%s%s end", lead, "a ghp_Dec", placeholder, placeholder);
        AUTO_FREE char *plain = masked_in_pieces(mask, text);
        CHECK_EQUAL(plain, wanted);

        AUTO_BUFFER struct buffer encoded = {0}, decoded = {0};
        text_add_base64(&encoded, text, strlen(text));
        AUTO_FREE char *masked = masked_in_pieces(mask, encoded.data);
        CHECK(text_decode_base64(&decoded, masked, strlen(masked)));
        CHECK(decoded.length == strlen(text) && !memmem(decoded.data, decoded.length, "Decoy", 5));
    }
    AUTO_FREE char *escaped =
        masked_in_pieces(mask, "ghp_Decoy%2F0%2BDecoy1Decoy2 \"ghp_Decoy\\/0+Decoy1Decoy2\"");
    CHECK(!strstr(escaped, "Decoy"));
}

static void test_any_length_is_found_at_any_place(void)
{
    for (int round = 0; round < 3000; round++) {
        char value[100] = "", text[200] = "";
        size_t length = CREDENTIAL_MIN_LENGTH + random_below(80), place = random_below(60);
        for (size_t i = 0; i < length; i++)
            value[i] = (char)('!' + random_below('~' - '!'));
        AUTO_FREE char *placeholder = credential_placeholder("TOKEN", value);
        struct echo_mask mask = {0};
        echo_mask_add(&mask, value, placeholder);
        snprintf(text, sizeof text, "%*s%s", (int)place, "", value);
        echo_mask_apply(&mask, text, strlen(text), true);
        CHECK_EQUAL(text + place, placeholder);
        echo_mask_free(&mask);
    }
}

static void test_a_right_guess_waits_as_a_wrong_one_does(const struct echo_mask *mask)
{
    char right[] = "echo: ghp_Dec", wrong[] = "echo: ghp_Dex", line[] = "ghp_Dec\n";
    CHECK(echo_mask_apply(mask, right, strlen(right), false) == strlen("echo: "));
    CHECK(echo_mask_apply(mask, wrong, strlen(wrong), false) == strlen("echo: "));
    CHECK(echo_mask_apply(mask, line, strlen(line), false) == strlen(line));
}

static void test_placeholders(void)
{
    AUTO_FREE char *one = credential_placeholder("A", "sk-ant-api03-Decoy0Decoy1Decoy2");
    AUTO_FREE char *same = credential_placeholder("A", "sk-ant-api03-Other-Other_Other!");
    AUTO_FREE char *other = credential_placeholder("B", "sk-ant-api03-Decoy0Decoy1Decoy2");
    AUTO_FREE char *hex = credential_placeholder("A", "0123456789abcdef");
    CHECK_EQUAL(one, same);
    CHECK(starts_with(one, "sk-ant-api03-sbxrun") && strcmp(one, other) != 0);
    CHECK(strspn(hex, "0123456789abcdef") == 16 && strcmp(hex, "0123456789abcdef") != 0);
}

static void test_roots_take_only_whole_certificates(void)
{
#define BLOCK(label, digits) "-----BEGIN " label "-----\n" digits "\n-----END " label "-----\n"
    struct roots roots = {0};
    roots_add_pem(&roots, "-----BEGIN CERTIFICATE-----\nY3V0\n" BLOCK("PRIVATE KEY", "a2V5")
                              BLOCK("CERTIFICATE", "b2\r\n5l") BLOCK("CERTIFICATE", "b25l")
                                  BLOCK("CERTIFICATE", "b2!l"));
    CHECK(roots.count == 1);
    CHECK_EQUAL(roots.certificates[0].data, "one");
    roots_free(&roots);
}

int main(void)
{
    struct echo_mask mask = {0};
    AUTO_FREE char *placeholder = credential_placeholder("TOKEN", VALUE);
    echo_mask_add(&mask, VALUE, placeholder);
    test_any_split_is_masked(&mask, placeholder);
    test_a_right_guess_waits_as_a_wrong_one_does(&mask);
    echo_mask_free(&mask);
    test_any_length_is_found_at_any_place();
    test_placeholders();
    test_roots_take_only_whole_certificates();
    return 0;
}
