#include "net/dns.h"

#include "base/memory.h"

#include <string.h>

#define STAND_IN_BASE 0xF0F00000U
#define STAND_IN_SPAN 0xFFFEU /* less the first and the last address */

enum { HEADER_SIZE = 12, MAX_LABEL = 63, TYPE_A = 1, CLASS_INTERNET = 1, TTL_SECONDS = 60 };
enum { IS_REPLY = 0x80, OPCODE = 0x78, AUTHORITATIVE = 0x04, WANTS_RECURSION = 0x01 };
enum { OFFERS_RECURSION = 0x80, NO_SUCH_NAME = 3, POINTER = 0xC0 };

bool is_stand_in(const struct address *address)
{
    return network_contains(&(struct network){address_from_ipv4(STAND_IN_BASE), IPV4_PREFIX + 16},
                            address);
}

/* Addresses outnumber names, so a forgotten address is long unused before it means another. */
static struct address address_at(uint32_t serial)
{
    return address_from_ipv4(STAND_IN_BASE + 1 + serial % STAND_IN_SPAN);
}

static uint32_t oldest(const struct stand_ins *table)
{
    return table->issued > STAND_IN_COUNT ? table->issued - STAND_IN_COUNT : 0;
}

struct address stand_in_for(struct stand_ins *table, const char *name)
{
    for (uint32_t serial = oldest(table); serial < table->issued; serial++)
        if (strcmp(table->names[serial % STAND_IN_COUNT], name) == 0)
            return address_at(serial);
    char **slot = &table->names[table->issued % STAND_IN_COUNT];
    free(*slot);
    *slot = copy_string(name);
    return address_at(table->issued++);
}

const char *stand_in_name(const struct stand_ins *table, const struct address *address)
{
    for (uint32_t serial = oldest(table); serial < table->issued; serial++)
        if (memcmp(address_at(serial).bytes, address->bytes, sizeof address->bytes) == 0)
            return table->names[serial % STAND_IN_COUNT];
    return NULL;
}

void stand_ins_free(struct stand_ins *table)
{
    for (size_t i = 0; i < STAND_IN_COUNT; i++)
        free(TAKE(table->names[i]));
    table->issued = 0;
}

bool dns_parse_query(const uint8_t *packet, size_t length, struct dns_query *query)
{
    *query = (struct dns_query){0};
    if (length < HEADER_SIZE || (packet[2] & (IS_REPLY | OPCODE)) || packet[4] || packet[5] != 1)
        return false;
    char name[HOST_NAME_SIZE];
    size_t at = HEADER_SIZE, used = 0;
    bool dot_in_label = false;
    for (size_t label; at < length && (label = packet[at]); at += label + 1) {
        if (label > MAX_LABEL || at + 1 + label > length || used + label + 1 > sizeof name)
            return false;
        dot_in_label |= memchr(packet + at + 1, '.', label) != NULL;
        memcpy(name + used, packet + at + 1, label);
        used += label;
        name[used++] = '.';
    }
    if (at + 5 > length)
        return false;
    query->type = (uint16_t)(packet[at + 1] << 8 | packet[at + 2]);
    query->length = at + 5;
    if (dot_in_label || !destination_set_host(&query->host, name, used))
        query->host.name[0] = '\0';
    return true;
}

void dns_add_reply(struct buffer *out, const uint8_t *packet, const struct dns_query *query,
                   const struct address *address)
{
    bool answers = address && query->type == TYPE_A;
    const uint8_t header[HEADER_SIZE] = {
        packet[0],
        packet[1],
        IS_REPLY | AUTHORITATIVE | (packet[2] & WANTS_RECURSION),
        OFFERS_RECURSION | (address ? 0 : NO_SUCH_NAME),
        [5] = 1,
        [7] = answers,
    };
    buffer_add(out, header, sizeof header);
    buffer_add(out, packet + HEADER_SIZE, query->length - HEADER_SIZE);
    if (!answers)
        return;
    const uint8_t record[] = {POINTER, HEADER_SIZE, 0, TYPE_A,      0, CLASS_INTERNET,
                              0,       0,           0, TTL_SECONDS, 0, 4};
    buffer_add(out, record, sizeof record);
    buffer_add(out, address->bytes + 12, 4);
}
