#include "proxy/proxy.h"

#include "proxy/connection.h"
#include "proxy/trust_files.h"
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
#define MAX_RULES_SIZE (64 << 20)

struct listener {
    LIST_ENTRY(listener) link;
    struct watch watch;
    struct port_pair ports; /* zeroes for the listener that the sandbox connects to */
};

static struct proxy proxy = {.init_socket = -1};
static LIST_HEAD(, listener) listeners;
static struct watch supervisor, keepers;
static struct timer flush_timer;
static size_t connection_limit = MAX_CONNECTIONS;
static struct roots roots;
/* Why a part could not be loaded. That matters only once a rule needs it. */
static struct error without_http, without_upstreams, without_tls;

/* Sent before the client's reply, so that the denial is in the result even if the command ends at
 * once. A failure means that the supervisor is gone, which the loop notices by itself. */
static void report(enum proxy_message type, const struct refusal *refusal)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_printf(&body, "%s%c%s", refusal->what.text, '\0', refusal->hint);
    (void)message_send(SUPERVISOR_FD, type, body.data, body.length, NULL, 0);
}

static void report_refusal(const struct refusal *refusal)
{
    report(PROXY_DENIAL, refusal);
}

static void report_refused_request(const struct refusal *refusal)
{
    report(PROXY_REQUEST_DENIAL, refusal);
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
        connection_start(&proxy, fd, listener->ports);
    }
}

static void add_listener(int fd, struct port_pair ports)
{
    struct listener *listener = allocate(sizeof *listener);
    listener->ports = ports;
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
        connection_start(&proxy, take_fd(&message.fds[0]), (struct port_pair){0});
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

static void begin_final_flush(void)
{
    watch_stop(&supervisor);
    timer_start(&flush_timer, proxy.loop, FINAL_FLUSH_TIMEOUT_MS, on_flush_timeout, NULL);
    while (keepers.loop && hear_keeper())
        ;
    for (struct listener *at = LIST_FIRST(&listeners); at; at = LIST_NEXT(at, link)) {
        if (!at->ports.inside)
            accept_clients(at, POLLIN);
        watch_close(&at->watch);
    }
}

static _Noreturn void finish(int status, const struct error *error)
{
    if (status < 0)
        (void)message_send(SUPERVISOR_FD, PROXY_FAILED, error->text, strlen(error->text), NULL, 0);
    /* Exit handlers would need system calls that it no longer has. */
    _exit(status < 0);
}

static bool is_published(const struct policy *rules, struct port_pair ports)
{
    struct port_pair listed;
    struct error ignored;
    STRLIST_EACH (text, &rules->publish)
        if (publish_parse(text, &listed.host, &listed.inside, &ignored) == 0 &&
            listed.host == ports.host && listed.inside == ports.inside)
            return true;
    return false;
}

static bool is_still_allowed(const struct connection *connection, const struct policy *rules)
{
    if (connection->inward)
        return is_published(
            rules, (struct port_pair){connection->published_port, connection->destination.port});
    return !connection->dial.verdict ||
           (dial_is_allowed(connection) && connection_requests_are_allowed(connection));
}

/* A rule that was revoked must not live on in a connection that it once let through. */
static void close_what_is_revoked(const struct policy *rules)
{
    for (struct listener *at = LIST_FIRST(&listeners), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (!at->ports.inside || is_published(rules, at->ports))
            continue;
        watch_close(&at->watch);
        LIST_REMOVE(at, link);
        free(at);
    }
    for (struct connection *at = LIST_FIRST(&proxy.connections), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (!is_still_allowed(at, rules))
            connection_abort(at);
    }
}

static int require(bool is_needed, const struct error *without, struct error *error)
{
    return is_needed && without->text[0] ? fail(error, "%s", without->text) : 0;
}

static int take_rules(int memfd, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_POLICY struct policy rules = {0};
    AUTO_STRLIST struct strlist values = {0};
    struct access access;
    if (read_all(memfd, MAX_RULES_SIZE, &text) < 0)
        return fail_errno(error, "the proxy cannot read its rules");
    proxy_rules_code(&(struct coder){.in = text.data, .left = text.length}, &rules, &values);
    if (require(policy_may_connect(&rules), &without_http, error) < 0 ||
        require(policy_names_hosts(&rules), &without_upstreams, error) < 0 ||
        require(policy_opens_tls(&rules), &without_tls, error) < 0 ||
        access_from_policy(&access, &rules, error) < 0)
        return -1;
    access_free(&proxy.access);
    proxy.access = access;
    proxy.asks = rules.asks;
    credentials_replace(&proxy.credentials, &rules.credential, &values);
    close_what_is_revoked(&rules);
    return 0;
}

static int take_trust_files(const int *fds, struct error *error)
{
    if (!without_tls.text[0])
        (void)trust_files_write(fds, &roots, &without_tls);
    return require(true, &without_tls, error);
}

static void take_sockets(int *fds)
{
    proxy.init_socket = take_fd(&fds[NETNS_FD_INIT]);
    watch_start(&keepers, proxy.loop, proxy.init_socket, POLLIN, on_keepers, NULL);
    if (fds[NETNS_FD_RESOLVER] >= 0)
        resolver_start(&proxy, take_fd(&fds[NETNS_FD_RESOLVER]));
    if (fds[NETNS_FD_LISTENER] >= 0)
        add_listener(take_fd(&fds[NETNS_FD_LISTENER]), (struct port_pair){0});
}

/* A failure ends the proxy, unless the supervisor waits to hear of it. */
static void take_change(const struct message *message)
{
    struct error error;
    int status = message->type == PROXY_RULES ? take_rules(message->fds[0], &error)
                                              : take_trust_files(message->fds, &error);
    if (message->body[0])
        (void)message_send(SUPERVISOR_FD, PROXY_DONE, error.text,
                           status < 0 ? strlen(error.text) : 0, NULL, 0);
    else if (status < 0)
        finish(status, &error);
}

static void on_supervisor(void *owner, short events)
{
    (void)owner;
    (void)events;
    AUTO_MESSAGE struct message message;
    struct port_pair ports;
    if (message_receive(SUPERVISOR_FD, &message, 0) <= 0)
        begin_final_flush();
    else if (message.type == PROXY_RULES || message.type == PROXY_TRUST_FILES)
        take_change(&message);
    else if (message.type == PROXY_PUBLISH && message_body(&message, &ports, sizeof ports))
        add_listener(take_fd(&message.fds[0]), ports);
    else if (message.type == PROXY_SERVE)
        take_sockets(message.fds);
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

/* All that needs files. It is still in the caller's directory, for a relative SSL_CERT_FILE. */
static void load_parts(const struct proxy_setup *setup)
{
    const struct upstreams *upstreams = &proxy.upstreams;
    if (setup->may_look_up)
        (void)upstreams_init(&proxy.upstreams, environ, &without_upstreams);
    bool has_tls_upstream = upstreams->plain.has_tls || upstreams->tunnel.has_tls;
    if (setup->may_open_tls || has_tls_upstream) {
        roots_read(&roots);
        if (tls_load(&roots, &without_tls) < 0 && has_tls_upstream)
            without_upstreams = without_tls;
    }
    if (setup->may_relay)
        (void)http_load(&without_http);
}

/* The helper is forked before the proxy has any credential or key. */
static int begin(struct error *error)
{
    AUTO_MESSAGE struct message message;
    struct proxy_setup setup;
    if (message_receive(SUPERVISOR_FD, &message, 0) <= 0 ||
        !message_body(&message, &setup, sizeof setup))
        return fail(error, "the proxy did not receive its configuration");
    proxy.refused = report_refusal;
    proxy.refused_request = report_refused_request;
    proxy.used = setup.reports_uses ? report_use : NULL;
    load_parts(&setup);
    if (set_up_process(error) < 0 || proxy_drop_privileges(error) < 0 ||
        (setup.may_look_up && start_lookups(error) < 0))
        return -1;
    return proxy_seal(error);
}

static int serve(struct error *error)
{
    proxy.loop = loop_create();
    if (begin(error) < 0)
        return -1;
    watch_start(&supervisor, proxy.loop, SUPERVISOR_FD, POLLIN, on_supervisor, NULL);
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
