#include "workspace/edits.h"
#include "base/io.h"
#include "base/memory.h"
#include "check.h"
#include "workspace/hunks.h"

static void save(const char *name, const char *heading, const struct buffer *text)
{
    AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CHECK(write_all(fd, heading, strlen(heading)) == 0 &&
          write_all(fd, text->data, text->length) == 0);
}

static void save_case(const struct buffer *old, const struct buffer *new,
                      const struct buffer *hunks)
{
    save("old", "", old);
    save("new", "", new);
    save("hunks", "--- a/old\n+++ b/old\n", hunks);
}

/* Each line is drawn from `kinds` of them, or with 0 is like no other. */
static void make_pair(struct buffer *old, struct buffer *new, uint32_t kinds)
{
    uint32_t rarity = 2 + random_below(12);
    for (uint32_t i = 0, count = random_below(40); i < count; i++) {
        uint32_t line = kinds ? random_below(kinds) : i;
        if (random_below(rarity))
            buffer_printf(old, "%u\n", line);
        if (random_below(rarity))
            buffer_printf(new, "%u\n", line);
    }
    buffer_add_string(old, random_below(4) ? "" : "no newline");
    buffer_add_string(new, random_below(4) ? "" : "no newline");
}

/* With no line twice, and the rest in order, there is only one shortest diff. */
static void test_hunks_are_those_of_diff(void)
{
    for (int round = 0; round < 150; round++) {
        AUTO_BUFFER struct buffer old = {0}, new = {0}, hunks = {0};
        make_pair(&old, &new, 0);
        CHECK(edits_add_hunks(&hunks, &old, &new));
        save("old", "", &old);
        save("new", "", &new);
        save("hunks", "", &hunks);
        CHECK(system("diff -u old new | tail -n +3 | diff - hunks") == 0);
    }
}

static void test_hunks_apply_and_are_shortest(void)
{
    for (int round = 0; round < 150; round++) {
        AUTO_BUFFER struct buffer old = {0}, new = {0}, hunks = {0};
        make_pair(&old, &new, 3);
        CHECK(edits_add_hunks(&hunks, &old, &new));
        save_case(&old, &new, &hunks);
        CHECK(system("[ $(diff -d old new | grep -c '^[<>]') = $(tail -n +3 hunks | "
                     "grep -c '^[-+]') ]") == 0);
        CHECK(!hunks.length || system("patch -sF0 old hunks && cmp old new") == 0);
    }
}

static void test_texts_far_apart_are_left_to_diff(void)
{
    AUTO_BUFFER struct buffer old = {0}, new = {0}, hunks = {0};
    struct error error;
    for (int i = 0; i < 100; i++) {
        buffer_printf(&old, "old %d\n", i);
        buffer_printf(&new, "new %d\n", i);
    }
    CHECK(edits_add_hunks(&hunks, &old, &new));
    buffer_free(&hunks);
    buffer_add_string(&new, "one more\n");
    CHECK(!edits_add_hunks(&hunks, &old, &new) && hunks.length == 0);
    CHECK(hunks_add(&hunks, &old, &new, &error) == 0);
    save_case(&old, &new, &hunks);
    CHECK(system("patch -sF0 old hunks && cmp old new") == 0);
}

int main(void)
{
    enter_scratch_directory();
    test_hunks_are_those_of_diff();
    test_hunks_apply_and_are_shortest();
    test_texts_far_apart_are_left_to_diff();
}
