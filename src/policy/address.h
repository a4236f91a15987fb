/* Addresses and destinations, each in one canonical form. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOST_NAME_SIZE 254
/* Where the IPv4 part of an address starts, in bits. */
#define IPV4_PREFIX 96

/* An IPv4 address is held as ::ffff:a.b.c.d. */
struct address {
    uint8_t bytes[16];
};

struct network {
    struct address base;
    unsigned prefix; /* out of 128 */
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct destination {
    char name[HOST_NAME_SIZE]; /* lower case, with no final dot; empty for a bare address */
    struct address address;    /* unless there is a name */
    uint16_t port;
};

struct host_text {
    char text[HOST_NAME_SIZE + 8];
};

struct address address_from_ipv4(uint32_t host_order);
struct address address_loopback(int family);
/* Takes only the standard spellings. */
bool address_parse(const char *text, struct address *address);
struct host_text address_format(const struct address *address);
bool address_is_ipv4(const struct address *address);
bool address_is_loopback(const struct address *address);
/* The IPv4 address that a NAT64 or 6to4 address leads to; any other address as it is. */
struct address address_unwrap(const struct address *address);
/* False for loopback, private, link-local, multicast and reserved addresses. */
bool address_is_public(const struct address *address);

bool network_contains(const struct network *network, const struct address *address);
bool network_is_public(const struct network *network);

socklen_t address_to_socket(const struct address *address, uint16_t port,
                            union socket_address *out);
/* False for another family or a short length. 0.0.0.0 and :: become the loopback they stand for. */
bool destination_from_socket(struct destination *destination, const void *socket_address,
                             size_t length);
/* Reads a name, or an address in any spelling that a C library would take. Leaves the port. */
bool destination_set_host(struct destination *destination, const char *host, size_t length);
bool destination_equals(const struct destination *a, const struct destination *b);
/* Whether it is "localhost", or an address of the loopback. */
bool destination_is_loopback(const struct destination *destination);
/* "example.org:443", "[::1]:80"; the host alone for port 0. */
struct host_text destination_format(const struct destination *destination);
struct host_text destination_format_host(const struct destination *destination);

/* 1 to 65535 in decimal, or 0 for anything else. */
uint16_t port_parse(const char *text, size_t length);
