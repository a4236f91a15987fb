/* What the parts of the network say to each other, and where they meet. */
#pragma once

#include "net/address.h"

/* On the sandbox's own loopback. The port lies above the range that the kernel hands out. */
#define PROXY_PORT 61080
#define RESOLVER_ADDRESS "127.0.0.53"

/* Between the supervisor and the proxy, on this descriptor of the proxy's. */
#define PROXY_CHANNEL 3
#define PROXY_PROGRAM_NAME "sbxrun-proxy"
enum proxy_message {
    PROXY_PUBLISH, /* to it: a listener on the host; the body is the inside port */
    PROXY_SERVE,   /* to it, last: the descriptors of enum doorway */
    PROXY_DENIAL,  /* from it: what, a NUL, the hint */
    PROXY_FAILED,  /* from it: the reason */
};

/* Made inside the sandbox's network namespace, and used from outside. */
enum doorway {
    DOORWAY_RESOLVER, /* UDP */
    DOORWAY_LISTENER, /* TCP; only if something is allowed */
    DOORWAY_SOCKETS,  /* asks init for fresh sockets; only with --publish */
    DOORWAY_COUNT
};

/* What a keeper writes first on a connection that it has turned to the proxy. Sent to the resolver,
 * it is a question, and the answer is one byte: whether the destination is allowed. The proxy
 * trusts it no more than any other request. */
struct detour {
    uint8_t magic[4];
    struct address address;
    uint16_t port;
};
/* No HTTP or SOCKS request starts so, and as a DNS header it is not a query. */
#define DETOUR_MAGIC                                                                               \
    {                                                                                              \
        0xff, 0xff, 0xff, 0xff                                                                     \
    }
