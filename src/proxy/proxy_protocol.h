/* The messages between the supervisor, init, the keepers and the proxy. */
#pragma once

#include "plan/host_access.h"

/* On 127.0.0.1, where a C library also asks if there is no resolv.conf. */
#define RESOLVER_PORT 53

/* Between the supervisor and the proxy, on this descriptor of the proxy's. */
#define SUPERVISOR_FD 3
#define PROXY_PROGRAM_NAME "sbxrun-proxy"
/* Once that socket closes, the proxy has this long to pass on what the sandbox sent last. */
#define FINAL_FLUSH_TIMEOUT_MS 1000
enum proxy_message {
    PROXY_ALLOW_HOST, /* to the proxy, like the next two: one value of the flag */
    PROXY_DENY_HOST,
    PROXY_HOST_PORT,
    PROXY_PUBLISH, /* to the proxy: a listener on the host; the body is the inside port */
    PROXY_SERVE,   /* to the proxy, last: each enum netns_fd, and whether to report uses */
    PROXY_DENIAL,  /* from the proxy: what, a NUL, the hint */
    PROXY_USE,     /* from the proxy, for --learn: a rule that a connection needed */
    PROXY_FAILED,  /* from the proxy: the reason */
};

/* The last two are made inside the sandbox's network namespace, if it has one. */
enum netns_fd {
    NETNS_FD_INIT,     /* to init and the keepers: see enum inside_message */
    NETNS_FD_RESOLVER, /* UDP */
    NETNS_FD_LISTENER, /* TCP; only if something is allowed */
    NETNS_FD_COUNT
};

/* All but the first two carry a socket for the answer. No command can send or receive these. */
enum inside_message {
    INSIDE_SOCKETS,  /* from init to the launcher: the resolver's socket and the listener */
    INSIDE_CLIENT,   /* from a keeper: the far end of a command's connection to the proxy */
    INSIDE_QUERY,    /* from a keeper: a command's DNS query. The answer is the bare reply. */
    INSIDE_QUESTION, /* from a keeper: struct destination, answered by struct redirect_answer */
    INSIDE_DIAL,     /* to init: struct destination, answered by a socket that is connecting */
};

struct redirect_answer {
    bool is_allowed;
    struct address address; /* for the header: a name's is a fake one */
    struct refusal refusal;
};

/* What a keeper writes first on a connection that it has redirected to the proxy. The proxy trusts
 * it no more than any other request. */
struct redirect_header {
    uint8_t magic[4];
    struct address address;
    uint16_t port;
};
/* No HTTP or SOCKS request starts with these bytes. */
#define REDIRECT_MAGIC                                                                             \
    {                                                                                              \
        0xff, 0xff, 0xff, 0xff                                                                     \
    }
