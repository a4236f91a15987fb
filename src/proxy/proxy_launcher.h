/* The supervisor's part of the network. It holds the proxy's sockets without reading them, and
 * starts the proxy when the first one is used: a run that leaves the network alone has none. Only
 * a run that opens TLS needs it from the start, to make the certificates. */
#pragma once

#include "plan/plan.h"
#include "proxy/proxy_protocol.h"
#include "util/loop.h"

struct proxy_launcher;

struct proxy_observer {
    void (*denied)(void *owner, bool is_request, const char *what, const char *hint);
    /* For --learn: the policy key and the value that a connection needed. */
    void (*used)(void *owner, const char *key, const char *value);
    void (*failed)(void *owner, const char *reason);
    /* For --ask. The first takes over `socket`: see enum answer. */
    void (*asked)(void *owner, const struct destination *destination, int socket);
    void (*decided)(void *owner, const struct decision *decision);
};

/* Borrows the plan. Sets *netns_socket to init's end, for proxy/netns_sockets.h. */
struct proxy_launcher *proxy_launcher_open(struct loop *loop, const struct plan *plan,
                                           int *netns_socket, const struct proxy_observer *observer,
                                           void *owner, struct error *error);
/* Takes over the files of plan/trust.h, of which the last may be -1. */
int proxy_launcher_take_trust_files(struct proxy_launcher *launcher, int *fds, struct error *error);
/* Returns once the proxy follows the network rules of `policy`, and has closed the connections that
 * they do not allow. `values` has NAME=VALUE for each credential. */
int proxy_launcher_change_rules(struct proxy_launcher *launcher, const struct policy *policy,
                                const struct strlist *values, struct error *error);
/* Both accept a NULL launcher. The first delivers all that the proxy has reported so far. */
void proxy_launcher_drain(struct proxy_launcher *launcher);
void proxy_launcher_close(struct proxy_launcher *launcher);
