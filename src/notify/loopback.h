/* A private loopback for a sandbox that has no network namespace: its addresses, and the real ones
 * that stand for them. */
#pragma once

#include "policy/address.h"

/* Reserves the real port. Init calls it once, and its keepers inherit the outcome. If the host has
 * no loopback, the calls below fail. Returns -1 with errno for any other trouble. */
int loopback_open(void);

/* These return a negative errno on failure. `fd` is a TCP socket of either family. */
int loopback_bind(int fd, const struct address *address, uint16_t port);
/* Sets `real` to what `fd` must connect to, for a loopback destination. Returns its length. */
int loopback_route(int fd, const struct destination *to, union socket_address *real);
/* A listener for one connection to the proxy, which shows `port` as its peer's. */
int loopback_listen_for_proxy(uint16_t port, struct destination *real);
/* A socket that has begun to connect to a virtual port, or -1 with errno. For --publish. */
int loopback_dial(const struct address *to, uint16_t port);

/* Whether one of the sandbox's sockets has the destination's port. */
bool loopback_has_server(const struct destination *to);
/* Turns a real address into the virtual one. False if it is none of the sandbox's. */
bool loopback_translate(union socket_address *address, bool is_connected);
uint16_t loopback_real_port(void);
