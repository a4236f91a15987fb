/* Brings addresses and host names into one canonical form, before any rule is matched.
 *
 * One address has many spellings. 0x7f.1, 2130706433 and ::ffff:127.0.0.1 all reach the
 * loopback, and a NAT64 or 6to4 address carries an IPv4 address inside it. A command could use
 * one of them to pass a rule that was written for another. So every address is parsed into 16
 * bytes, every name is put in lower case without its final dot, and a name that ends in a number
 * must be an address.
 *
 * References: inet_aton(3); RFC 4291, section 2.5.5; RFC 6052.
 * Tests: tests/network.bats, tests/unit/network_test.c. */
#include "policy/address.h"

#include "util/memory.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define MAX_LABEL 63
#define IPV4(a, b, c, d, bits)                                                                     \
    {                                                                                              \
        {{[10] = 0xff, 0xff, a, b, c, d}}, IPV4_PREFIX + (bits)                                    \
    }

static const struct network all_ipv4 = IPV4(0, 0, 0, 0, 0);
static const struct network nat64 = {{{0, 0x64, 0xff, 0x9b}}, 96};
static const struct network six_to_four = {{{0x20, 0x02}}, 16};

static const struct network not_public[] = {
    IPV4(0, 0, 0, 0, 8),
    IPV4(10, 0, 0, 0, 8),
    IPV4(100, 64, 0, 0, 10), /* carrier NAT, and the overlay networks that borrow it */
    IPV4(127, 0, 0, 0, 8),
    IPV4(168, 63, 129, 16, 32), /* Azure's host agent, which only looks public */
    IPV4(169, 254, 0, 0, 16),
    IPV4(172, 16, 0, 0, 12),
    IPV4(192, 0, 0, 0, 24),
    IPV4(192, 168, 0, 0, 16),
    IPV4(224, 0, 0, 0, 3), /* multicast, reserved and broadcast */
    {{{0}}, 64},           /* ::1, and the retired ways to embed IPv4 */
    {{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48},
    {{{0x20, 0x01}}, 32}, /* Teredo */
    {{{0xfc}}, 6},        /* unique local, link-local, site-local and multicast */
};

struct address address_from_ipv4(uint32_t host_order)
{
    struct address address = all_ipv4.base;
    uint32_t wire = htonl(host_order);
    memcpy(address.bytes + 12, &wire, sizeof wire);
    return address;
}

struct address address_loopback(int family)
{
    return family == AF_INET ? address_from_ipv4(INADDR_LOOPBACK) : (struct address){{[15] = 1}};
}

bool address_parse(const char *text, struct address *address)
{
    *address = all_ipv4.base;
    return inet_pton(AF_INET, text, address->bytes + 12) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

struct host_text address_format(const struct address *address)
{
    struct host_text out = {""};
    bool ipv4 = address_is_ipv4(address);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->bytes + (ipv4 ? 12 : 0), out.text,
              sizeof out.text);
    return out;
}

bool address_is_ipv4(const struct address *address)
{
    return memcmp(address->bytes, all_ipv4.base.bytes, IPV4_PREFIX / 8) == 0;
}

bool address_is_loopback(const struct address *address)
{
    if (address_is_ipv4(address))
        return address->bytes[12] == 127;
    return memcmp(address->bytes, &in6addr_loopback, sizeof address->bytes) == 0;
}

bool network_contains(const struct network *network, const struct address *address)
{
    unsigned whole = network->prefix / 8, rest = network->prefix % 8;
    if (address_is_ipv4(&network->base) != address_is_ipv4(address) ||
        memcmp(network->base.bytes, address->bytes, whole) != 0)
        return false;
    return rest == 0 || (network->base.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0;
}

struct address address_unwrap(const struct address *address)
{
    size_t at = network_contains(&nat64, address)         ? 12
                : network_contains(&six_to_four, address) ? 2
                                                          : 0;
    struct address inner = all_ipv4.base;
    memcpy(inner.bytes + 12, address->bytes + at, 4);
    return at ? inner : *address;
}

static bool networks_overlap(const struct network *one, const struct network *other)
{
    return network_contains(one, &other->base) || network_contains(other, &one->base);
}

bool network_is_public(const struct network *network)
{
    struct network plain = *network;
    if (plain.prefix == 128)
        plain.base = address_unwrap(&plain.base);
    for (size_t i = 0; i < COUNT_OF(not_public); i++)
        if (networks_overlap(&plain, &not_public[i]))
            return false;
    return !networks_overlap(&plain, &nat64) && !networks_overlap(&plain, &six_to_four);
}

bool address_is_public(const struct address *address)
{
    return network_is_public(&(struct network){*address, 128});
}

socklen_t address_to_socket(const struct address *address, uint16_t port, union socket_address *out)
{
    if (address_is_ipv4(address)) {
        out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&out->v4.sin_addr, address->bytes + 12, 4);
        return sizeof out->v4;
    }
    out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&out->v6.sin6_addr, address->bytes, 16);
    return sizeof out->v6;
}

static void set_address(struct destination *destination, struct address address)
{
    if (memcmp(&address, &all_ipv4.base, sizeof address) == 0)
        address = address_loopback(AF_INET);
    else if (memcmp(&address, &in6addr_any, sizeof address) == 0)
        address = address_loopback(AF_INET6);
    *destination = (struct destination){.address = address, .port = destination->port};
}

bool destination_from_socket(struct destination *destination, const void *socket_address,
                             size_t length)
{
    union socket_address given = {.v6 = {0}};
    struct address address;
    memcpy(&given, socket_address, length < sizeof given ? length : sizeof given);
    if (given.any.sa_family == AF_INET && length >= sizeof given.v4)
        address = address_from_ipv4(ntohl(given.v4.sin_addr.s_addr));
    else if (given.any.sa_family == AF_INET6 &&
             length >= offsetof(struct sockaddr_in6, sin6_scope_id))
        memcpy(address.bytes, &given.v6.sin6_addr, sizeof address.bytes);
    else
        return false;
    destination->port = ntohs(given.v4.sin_port);
    set_address(destination, address);
    return true;
}

static bool has_valid_labels(const char *name)
{
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > MAX_LABEL)
            return false;
        label += length;
        if (*label != '.')
            return *label == '\0';
    }
}

/* No top-level domain is a number, so such a host is an address, like 0x7f.1, or nothing. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.'), *label = dot ? dot + 1 : name;
    if (starts_with(label, "0x"))
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

bool destination_set_host(struct destination *destination, const char *host, size_t length)
{
    char text[HOST_NAME_SIZE] = "";
    bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    if (bracketed) {
        host++;
        length -= 2;
    } else if (length && host[length - 1] == '.') {
        length--;
    }
    if (length >= sizeof text || memchr(host, '\0', length))
        return false;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(host[i] >= 'A' && host[i] <= 'Z' ? host[i] + ('a' - 'A') : host[i]);

    struct address address;
    struct in_addr odd;
    if (address_parse(text, &address))
        set_address(destination, address);
    else if (bracketed || !has_valid_labels(text))
        return false;
    else if (!ends_in_number(text))
        memcpy(destination->name, text, sizeof text);
    else if (inet_aton(text, &odd))
        set_address(destination, address_from_ipv4(ntohl(odd.s_addr)));
    else
        return false;
    return true;
}

struct host_text destination_format(const struct destination *destination)
{
    struct host_text out, address = address_format(&destination->address);
    const char *host = destination->name[0] ? destination->name : address.text;
    bool brackets = destination->port && strchr(host, ':');
    int length = snprintf(out.text, sizeof out.text, brackets ? "[%.253s]" : "%.253s", host);
    if (destination->port)
        snprintf(out.text + length, sizeof out.text - (size_t)length, ":%u", destination->port);
    return out;
}

struct host_text destination_format_host(const struct destination *destination)
{
    struct destination host = *destination;
    host.port = 0;
    return destination_format(&host);
}

bool destination_equals(const struct destination *a, const struct destination *b)
{
    return a->port == b->port && strcmp(a->name, b->name) == 0 &&
           (a->name[0] || memcmp(&a->address, &b->address, sizeof a->address) == 0);
}

bool destination_is_loopback(const struct destination *destination)
{
    return destination->name[0] ? strcmp(destination->name, "localhost") == 0
                                : address_is_loopback(&destination->address);
}

uint16_t port_parse(const char *text, size_t length)
{
    unsigned port = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9')
            return 0;
        port = port * 10 + (unsigned)(text[i] - '0');
        if (port > UINT16_MAX)
            return 0;
    }
    return (uint16_t)port;
}
