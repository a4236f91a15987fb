/* Myers's greedy search: for each number of edits in turn, how far that many can get along each
 * diagonal of the grid of old lines against new ones. */
#include "workspace/edits.h"

#include "base/memory.h"

#include <string.h>

/* The search takes time in proportion to the product of these. */
#define MAX_BYTES ((size_t)256 << 10)
#define MAX_EDITS 200
#define CONTEXT ((size_t)3)

struct lines {
    const char **starts; /* and after the last, the end of the text */
    int count;
};

/* How many old lines are passed after that many edits, on the diagonal old less new. */
#define REACH(table, edits, diagonal) ((table)[(edits) * (edits) + (edits) + (diagonal)])

static void lines_free(struct lines *lines)
{
    free(lines->starts);
}

static struct lines lines_of(const struct buffer *text)
{
    struct lines lines = {reallocate(NULL, text->length + 1, sizeof *lines.starts), 0};
    const char *at = buffer_string(text), *end = at + text->length;
    while (at < end) {
        lines.starts[lines.count++] = at;
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        at = newline ? newline + 1 : end;
    }
    lines.starts[lines.count] = end;
    return lines;
}

static size_t line_length(const struct lines *lines, int index)
{
    return (size_t)(lines->starts[index + 1] - lines->starts[index]);
}

static bool same_line(const struct lines *old, int x, const struct lines *new, int y)
{
    return x < old->count && y < new->count &&line_length(old, x) == line_length(new, y) &&
           memcmp(old->starts[x], new->starts[y], line_length(old, x)) == 0;
}

/* Whether the best way onto the diagonal adds a line, as against removing one. */
static bool comes_by_adding(const int *reach, int edits, int diagonal)
{
    return diagonal == -edits || (diagonal != edits && REACH(reach, edits - 1, diagonal - 1) <
                                                           REACH(reach, edits - 1, diagonal + 1));
}

/* Returns the fewest edits that make one text the other, or -1. */
static int search(const struct lines *old, const struct lines *new, int *reach)
{
    for (int edits = 0; edits <= MAX_EDITS; edits++) {
        for (int diagonal = -edits; diagonal <= edits; diagonal += 2) {
            int x = edits == 0 ? 0
                    : comes_by_adding(reach, edits, diagonal)
                        ? REACH(reach, edits - 1, diagonal + 1)
                        : REACH(reach, edits - 1, diagonal - 1) + 1;
            while (same_line(old, x, new, x - diagonal))
                x++;
            REACH(reach, edits, diagonal) = x;
            if (x == old->count && x - diagonal == new->count)
                return edits;
        }
    }
    return -1;
}

/* The sign of each line of a diff that leaves no context out. */
static char *trace_back(const int *reach, int edits, int old_count, int new_count)
{
    size_t length = (size_t)(old_count + new_count + edits) / 2;
    char *signs = allocate(length + 1);
    memset(signs, ' ', length);
    signs[length] = '\0';
    for (int diagonal = old_count - new_count; edits > 0; edits--) {
        bool adds = comes_by_adding(reach, edits, diagonal);
        diagonal += adds ? 1 : -1;
        int x = REACH(reach, edits - 1, diagonal), y = x - diagonal;
        signs[(x + y + edits - 1) / 2] = adds ? '+' : '-';
    }
    return signs;
}

static void add_range(struct buffer *out, char sign, size_t start, size_t count)
{
    buffer_printf(out, " %c%zu", sign, count ? start + 1 : start);
    if (count != 1)
        buffer_printf(out, ",%zu", count);
}

void edits_add_header(struct buffer *out, size_t old_start, size_t old_count, size_t new_start,
                      size_t new_count)
{
    buffer_add_string(out, "@@");
    add_range(out, '-', old_start, old_count);
    add_range(out, '+', new_start, new_count);
    buffer_add_string(out, " @@\n");
}

void edits_add_line(struct buffer *out, char sign, const char *line, size_t length)
{
    buffer_add_char(out, sign);
    buffer_add(out, line, length);
    if (line[length - 1] != '\n')
        buffer_add_string(out, "\n\\ No newline at end of file\n");
}

/* Edits share a hunk where their contexts would touch. */
static size_t hunk_length(const char *signs)
{
    for (size_t length = strspn(signs, " ");;) {
        length += strcspn(signs + length, " ");
        size_t gap = strspn(signs + length, " ");
        if (!signs[length + gap] || gap > 2 * CONTEXT)
            return length + (gap < CONTEXT ? gap : CONTEXT);
        length += gap;
    }
}

static void add_hunks(struct buffer *out, const char *signs, const struct lines *old,
                      const struct lines *new)
{
    int x = 0, y = 0;
    for (size_t gap; signs[gap = strspn(signs, " ")];) {
        int skipped = gap > CONTEXT ? (int)(gap - CONTEXT) : 0;
        int old_start = x += skipped, new_start = y += skipped;
        AUTO_BUFFER struct buffer body = {0};
        signs += skipped;
        for (const char *end = signs + hunk_length(signs); signs < end; signs++) {
            if (*signs == '+')
                edits_add_line(&body, '+', new->starts[y], line_length(new, y));
            else
                edits_add_line(&body, *signs, old->starts[x], line_length(old, x));
            x += *signs != '+';
            y += *signs != '-';
        }
        edits_add_header(out, (size_t)old_start, (size_t)(x - old_start), (size_t)new_start,
                         (size_t)(y - new_start));
        buffer_add(out, body.data, body.length);
    }
}

bool edits_add_hunks(struct buffer *out, const struct buffer *old, const struct buffer *new)
{
    static int reach[(MAX_EDITS + 1) * (MAX_EDITS + 1)];
    if (old->length > MAX_BYTES || new->length > MAX_BYTES)
        return false;
    __attribute__((cleanup(lines_free))) struct lines before = lines_of(old), after = lines_of(new);
    int edits = search(&before, &after, reach);
    if (edits < 0)
        return false;
    AUTO_FREE char *signs = trace_back(reach, edits, before.count, after.count);
    add_hunks(out, signs, &before, &after);
    return true;
}
