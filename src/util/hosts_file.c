#include "util/hosts_file.h"

#include "util/io.h"
#include "util/memory.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>

#define MAX_BYTES (1 << 20)
#define MAX_NAMES 32

static bool is_address(const char *text, const uint8_t address[16])
{
    uint8_t found[16] = {[10] = 0xff, 0xff};
    return (inet_pton(AF_INET, text, found + 12) == 1 || inet_pton(AF_INET6, text, found) == 1) &&
           memcmp(found, address, sizeof found) == 0;
}

void hosts_file_names(const uint8_t address[16], struct strlist *names)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRLIST struct strlist lines = {0};
    if (read_file(AT_FDCWD, "/etc/hosts", MAX_BYTES, &text) == 0)
        strlist_split(&lines, buffer_string(&text), "\n");
    STRLIST_EACH (line, &lines) {
        AUTO_STRLIST struct strlist words = {0};
        *strchrnul(line, '#') = '\0';
        strlist_split(&words, line, " \t\r");
        if (words.count < 2 || !is_address(words.items[0], address))
            continue;
        for (size_t i = 1; i < words.count && names->count < MAX_NAMES; i++)
            strlist_add(names, words.items[i]);
    }
}
