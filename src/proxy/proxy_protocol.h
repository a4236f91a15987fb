/* The messages between the supervisor, init, the keepers and the proxy. */
#pragma once

#include "plan/host_access.h"
#include "util/coder.h"

/* On 127.0.0.1, where a C library also asks if there is no resolv.conf. */
#define RESOLVER_PORT 53

/* Between the supervisor and the proxy, on this descriptor of the proxy's. */
#define SUPERVISOR_FD 3
#define PROXY_PROGRAM_NAME "sbxrun-proxy"
/* Once that socket closes, the proxy has this long to pass on what the sandbox sent last. */
#define FINAL_FLUSH_TIMEOUT_MS 1000
enum proxy_message {
    PROXY_BEGIN,       /* to the proxy, first: struct proxy_setup. It reads the rest once sealed. */
    PROXY_TRUST_FILES, /* to the proxy: those of plan/trust.h; whether to answer with PROXY_DONE */
    PROXY_RULES,       /* to the proxy: a memfd from proxy_rules_code(); the same */
    PROXY_PUBLISH,     /* to the proxy: a listener on the host; struct port_pair */
    PROXY_SERVE,       /* to the proxy: each enum netns_fd */

    PROXY_DONE,           /* from the proxy: nothing, or why it could not */
    PROXY_DENIAL,         /* from the proxy: what, a NUL, the hint */
    PROXY_REQUEST_DENIAL, /* the same, for a request to a host that is allowed */
    PROXY_USE,            /* from the proxy, for --learn: a rule that a connection needed */
    PROXY_QUESTION,       /* from the proxy: struct destination, and a socket for the answer */
    PROXY_DECISION,       /* from the proxy: struct decision */
    PROXY_FAILED,         /* from the proxy: the reason */
};

/* What the proxy has to load while it still can. */
struct proxy_setup {
    bool may_relay, may_look_up, may_open_tls, reports_uses;
};

struct port_pair {
    uint16_t host, inside;
};

/* For --ask. On a question's socket, it is the type of an empty message. */
enum answer { ANSWER_NONE, ANSWER_NO, ANSWER_ONCE, ANSWER_ALWAYS };

struct decision {
    enum answer answer;
    struct destination destination;
};

/* The policy's network rules, and NAME=VALUE for each credential. */
void proxy_rules_code(struct coder *coder, struct policy *rules, struct strlist *values);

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
    bool needs_approval;    /* if so: the connection will wait for an answer to --ask */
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
