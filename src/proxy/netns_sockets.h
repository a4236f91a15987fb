/* Init's part of the network: the sockets that it makes in the sandbox for the proxy outside. */
#pragma once

#include "policy.h"
#include "policy/address.h"
#include "util/loop.h"

/* A listening or, for SOCK_DGRAM, bound socket on 127.0.0.1. Returns -1 with errno. */
int listen_on_loopback(int type, uint16_t port);
/* A TCP socket that does not block, and has begun to connect. Returns -1 with errno. */
int start_connection(const struct address *to, uint16_t port);

/* Sends the proxy launcher its sockets. Needs the right to bind a low port. */
int netns_sockets_open(int netns_socket, const struct policy *policy, struct error *error);

/* start_connection(), or what takes its place without a network namespace. */
typedef int inside_dial(const struct address *to, uint16_t port);

struct inside_dialer {
    struct watch watch;
    inside_dial *dial;
};

/* Answers the proxy's requests for connections to published ports. */
void netns_sockets_watch(struct inside_dialer *dialer, struct loop *loop, int netns_socket,
                         inside_dial *dial);
