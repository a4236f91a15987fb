#include "proxy/proxy.h"

#include "proxy/connection.h"
#include "proxy/proxy_protocol.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/message.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_CONNECTIONS 2048
#define SPARE_DESCRIPTORS 128
#define ACCEPTS_PER_TURN 64

struct listener {
    LIST_ENTRY(listener) link;
    struct watch watch;
    uint16_t inside_port; /* 0 for the listener that the sandbox connects to */
};

static struct proxy proxy = {.init_socket = -1};
static LIST_HEAD(, listener) listeners;
static struct watch supervisor, keepers;
static struct timer flush_timer;
static size_t connection_limit = MAX_CONNECTIONS;

/* Sent before the client's reply, so that the denial is in the result even if the command ends at
 * once. A failure means that the supervisor is gone, which the loop notices by itself. */
static void report_refusal(const struct refusal *refusal)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_printf(&body, "%s%c%s", refusal->what.text, '\0', refusal->hint);
    (void)message_send(SUPERVISOR_FD, PROXY_DENIAL, body.data, body.length, NULL, 0);
}

static void report_use(const struct destination *destination)
{
    (void)message_send(SUPERVISOR_FD, PROXY_USE, destination, sizeof *destination, NULL, 0);
}

static void accept_clients(void *owner, short events)
{
    (void)events;
    const struct listener *listener = owner;
    for (int i = 0; i < ACCEPTS_PER_TURN && proxy.connection_count < connection_limit; i++) {
        int fd = accept4(listener->watch.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return;
        connection_start(&proxy, fd, listener->inside_port);
    }
}

static void add_listener(int fd, uint16_t inside_port)
{
    struct listener *listener = allocate(sizeof *listener);
    listener->inside_port = inside_port;
    watch_start(&listener->watch, proxy.loop, fd, POLLIN, accept_clients, listener);
    LIST_INSERT_HEAD(&listeners, listener, link);
}

/* Returns whether there may be more. A client past the limit is dropped, since leaving it in the
 * queue would hold up the questions behind it. */
static bool hear_keeper(void)
{
    AUTO_MESSAGE struct message message;
    int status = message_receive(keepers.fd, &message, MSG_DONTWAIT);
    if (status == 0)
        keepers.events = 0;
    if (status <= 0 || message.fds[0] < 0)
        return false;
    if (message.type != INSIDE_CLIENT)
        resolver_answer(&proxy, &message);
    else if (proxy.connection_count < connection_limit)
        connection_start(&proxy, take_fd(&message.fds[0]), 0);
    return true;
}

static void on_keepers(void *owner, short events)
{
    (void)owner;
    (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN && hear_keeper(); i++)
        ;
}

static void on_looked_up(void *owner)
{
    (void)owner;
    for (struct connection *connection = LIST_FIRST(&proxy.connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->dial.awaited)
            connection_advance(connection);
    }
}

static void on_flush_timeout(void *owner)
{
    (void)owner;
}

/* Whether some client's bytes, or its server's on a published port, are still on their way. */
static bool has_unsent_bytes(void)
{
    for (struct connection *at = LIST_FIRST(&proxy.connections); at; at = LIST_NEXT(at, link))
        if (at->inward ? !at->received_all : !at->sent_all)
            return true;
    return false;
}

static void on_supervisor_gone(void *owner, short events)
{
    (void)owner;
    (void)events;
    watch_stop(&supervisor);
    timer_start(&flush_timer, proxy.loop, FINAL_FLUSH_TIMEOUT_MS, on_flush_timeout, NULL);
    while (hear_keeper())
        ;
    for (struct listener *at = LIST_FIRST(&listeners); at; at = LIST_NEXT(at, link)) {
        if (!at->inside_port)
            accept_clients(at, POLLIN);
        watch_close(&at->watch);
    }
}

static int receive_configuration(struct error *error)
{
    AUTO_STRLIST struct strlist allow = {0}, deny = {0}, ports = {0};
    struct strlist *lists[] = {
        [PROXY_ALLOW_HOST] = &allow, [PROXY_DENY_HOST] = &deny, [PROXY_HOST_PORT] = &ports};
    struct message message;
    uint16_t port;
    do {
        if (message_receive(SUPERVISOR_FD, &message, 0) <= 0)
            return fail(error, "the proxy did not receive its configuration");
        if (message.type < COUNT_OF(lists))
            strlist_add(lists[message.type], message.body);
        else if (message.type == PROXY_PUBLISH && message_body(&message, &port, sizeof port))
            add_listener(message.fds[0], port);
    } while (message.type != PROXY_SERVE);

    proxy.refused = report_refusal;
    proxy.used = message.body[0] ? report_use : NULL;
    proxy.init_socket = message.fds[NETNS_FD_INIT];
    watch_start(&keepers, proxy.loop, proxy.init_socket, POLLIN, on_keepers, NULL);
    if (message.fds[NETNS_FD_RESOLVER] >= 0)
        resolver_start(&proxy, message.fds[NETNS_FD_RESOLVER]);
    if (message.fds[NETNS_FD_LISTENER] >= 0)
        add_listener(message.fds[NETNS_FD_LISTENER], 0);
    if (access_init(&proxy.access, &allow, &deny, &ports, error) < 0)
        return -1;
    return allow.count ? upstreams_init(&proxy.upstreams, environ, error) : 0;
}

static _Noreturn void finish(int status, const struct error *error)
{
    if (status < 0)
        (void)message_send(SUPERVISOR_FD, PROXY_FAILED, error->text, strlen(error->text), NULL, 0);
    /* Exit handlers would need system calls that it no longer has. */
    _exit(status < 0);
}

static int run_lookup_helper(int to_proxy, struct error *error)
{
    if (close_other_fds((int[]){SUPERVISOR_FD, to_proxy}, 2) < 0)
        return fail_errno(error, "cannot confine the helper that looks names up");
    if (proxy_seal_lookups(error) < 0)
        return -1;
    close_fd(&(int){SUPERVISOR_FD});
    lookup_serve(to_proxy);
    return 0;
}

static int start_lookups(struct error *error)
{
    int ends[2];
    if (message_pair(ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    pid_t helper = fork();
    if (helper == 0)
        finish(run_lookup_helper(ends[1], error), error);
    close_fd(&ends[1]);
    if (helper < 0 || set_nonblocking(ends[0]) < 0)
        return fail_errno(error, "cannot start the helper that looks names up");
    lookups_start(&proxy.lookups, proxy.loop, ends[0], on_looked_up, NULL);
    return 0;
}

static int set_up_process(struct error *error)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0 ||
        gethostname(proxy.own_name, sizeof proxy.own_name - 1) < 0 ||
        signal(SIGPIPE, SIG_IGN) == SIG_ERR || prctl(PR_SET_NAME, PROXY_PROGRAM_NAME) < 0 ||
        chdir("/") < 0)
        return fail_errno(error, "cannot set the proxy up");
    if (files.rlim_max < 2 * MAX_CONNECTIONS + SPARE_DESCRIPTORS)
        connection_limit =
            files.rlim_max > 2UL * SPARE_DESCRIPTORS ? (files.rlim_max - SPARE_DESCRIPTORS) / 2 : 8;
    return 0;
}

static bool has_clients(void)
{
    return !LIST_EMPTY(&listeners) || proxy.access.allow.texts.count ||
           proxy.access.host_ports.texts.count;
}

static int serve(struct error *error)
{
    proxy.loop = loop_create();
    if (set_up_process(error) < 0 || receive_configuration(error) < 0 ||
        (has_clients() && http_load(error) < 0) || proxy_drop_privileges(error) < 0 ||
        (proxy.access.allow.texts.count && start_lookups(error) < 0) || proxy_seal(error) < 0)
        return -1;
    watch_start(&supervisor, proxy.loop, SUPERVISOR_FD, POLLIN, on_supervisor_gone, NULL);
    while (supervisor.loop || (flush_timer.loop && has_unsent_bytes())) {
        /* Past the limit, clients wait in the kernel's queue. */
        for (struct listener *at = LIST_FIRST(&listeners); at; at = LIST_NEXT(at, link))
            at->watch.events = proxy.connection_count < connection_limit ? POLLIN : 0;
        if (loop_step(proxy.loop) < 0)
            return fail_errno(error, "the proxy cannot wait for events");
    }
    return 0;
}

int proxy_main(void)
{
    struct error error;
    finish(serve(&error), &error);
}
