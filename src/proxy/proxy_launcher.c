/* Starts and ends the proxy. A command that subverted a mere fork of the supervisor would find
 * the caller's environment, the secrets and the supervisor's descriptors in it. So the proxy is
 * executed afresh, with one socket and only the variables for upstream proxies, the resolver,
 * the loader and the certificate authorities. It receives its rules and credentials over that
 * socket.
 *
 * It is cloned as PID 1 of a new PID namespace, where it can signal no host process, and where
 * the kernel kills its helpers when it ends. Under the landlock backend its filter alone stops
 * signals, and its helpers are killed as its process group. It has its own session and no standard
 * streams before the exec, so it never holds the caller's terminal.
 *
 * References: pid_namespaces(7).
 * Tests: tests/network.bats */
#include "proxy/proxy_launcher.h"

#include "plan/certificates.h"
#include "plan/trust.h"
#include "policy/credential.h"
#include "proxy/http.h"
#include "proxy/netns_sockets.h"
#include "proxy/upstream.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* More reports than a socket can hold. The bound keeps a command that causes denials without end
 * from delaying a result. */
#define MAX_DRAINED 1024
#define DONE_TIMEOUT_MS 10000

struct published {
    struct watch listener;
    struct port_pair ports;
};

struct proxy_launcher {
    struct loop *loop;
    const struct plan *plan;
    const struct proxy_observer *observer;
    void *owner;

    struct watch netns_fds[NETNS_FD_COUNT];
    struct published *published;
    size_t published_count;
    pid_t proxy;
    struct watch proxy_socket;
    bool is_serving; /* the proxy has been given the sockets */
    int trust_files[TRUST_FILE_COUNT];
    struct strlist published_rules;
    bool awaits_done;
    struct error done; /* what the last PROXY_DONE said */
};

static void close_sockets(struct proxy_launcher *launcher)
{
    for (size_t i = 0; i < NETNS_FD_COUNT; i++)
        watch_close(&launcher->netns_fds[i]);
    for (size_t i = 0; i < launcher->published_count; i++)
        watch_close(&launcher->published[i].listener);
}

static void forward_use(const struct proxy_launcher *launcher, const struct message *message)
{
    struct destination used;
    if (!message_body(message, &used, sizeof used))
        return;
    used.name[sizeof used.name - 1] = '\0';
    AUTO_FREE char *port = format_string("%u", used.port);
    if (access_is_host_port(&launcher->plan->access, &used))
        launcher->observer->used(launcher->owner, "host_port", port);
    else
        launcher->observer->used(launcher->owner, "allow_host", destination_format(&used).text);
}

static void forward_question(const struct proxy_launcher *launcher, struct message *message)
{
    struct decision decision = {0};
    struct destination *to = &decision.destination;
    bool is_question = message->type == PROXY_QUESTION;
    if (!launcher->plan->policy.asks)
        return;
    if (is_question ? !message_body(message, to, sizeof *to) || message->fds[0] < 0
                    : !message_body(message, &decision, sizeof decision))
        return;
    /* The name goes to a terminal, so it is checked again on this side. */
    struct destination checked = *to;
    if (to->name[0] &&
        !destination_set_host(to, checked.name, strnlen(checked.name, HOST_NAME_SIZE)))
        return;
    if (is_question)
        launcher->observer->asked(launcher->owner, to, take_fd(&message->fds[0]));
    else if (decision.answer <= ANSWER_ALWAYS)
        launcher->observer->decided(launcher->owner, &decision);
}

/* Returns whether there may be more. */
static bool receive_report(struct proxy_launcher *launcher)
{
    AUTO_MESSAGE struct message message;
    int status = message_receive(launcher->proxy_socket.fd, &message, MSG_DONTWAIT);
    size_t what_length = strlen(message.body);
    if (status < 0 && errno == EAGAIN)
        return false;
    if (status <= 0 || message.type == PROXY_FAILED) {
        watch_close(&launcher->proxy_socket);
        launcher->observer->failed(launcher->owner, status > 0 ? message.body : "the proxy ended");
        return false;
    }
    bool is_request = message.type == PROXY_REQUEST_DENIAL;
    if ((message.type == PROXY_DENIAL || is_request) && what_length < message.length)
        launcher->observer->denied(launcher->owner, is_request, message.body,
                                   message.body + what_length + 1);
    else if (message.type == PROXY_USE)
        forward_use(launcher, &message);
    else if (message.type == PROXY_QUESTION || message.type == PROXY_DECISION)
        forward_question(launcher, &message);
    else if (message.type == PROXY_DONE)
        fail(&launcher->done, "%s", message.body);
    launcher->awaits_done &= message.type != PROXY_DONE;
    return true;
}

static void on_report(void *owner, short events)
{
    (void)events;
    receive_report(owner);
}

void proxy_launcher_drain(struct proxy_launcher *launcher)
{
    for (int i = 0; launcher && launcher->proxy_socket.loop && i < MAX_DRAINED; i++)
        if (!receive_report(launcher))
            return;
}

static _Noreturn void exec_proxy(int socket_fd)
{
    struct strlist environment = {0};
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = copy_bytes(*entry, strcspn(*entry, "="));
        if (is_among(name, "http_proxy HTTP_PROXY https_proxy HTTPS_PROXY all_proxy ALL_PROXY "
                           "no_proxy NO_PROXY RES_OPTIONS LOCALDOMAIN LD_LIBRARY_PATH") ||
            is_among(name, certificate_variables))
            strlist_add(&environment, *entry);
    }
    sigset_t none;
    sigemptyset(&none);
    if (setsid() >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 && detach_stdio() == 0 &&
        dup2(socket_fd, SUPERVISOR_FD) >= 0 && fcntl(SUPERVISOR_FD, F_SETFD, 0) == 0 &&
        close_other_fds((int[]){SUPERVISOR_FD}, 1) == 0)
        execve("/proc/self/exe", (char *[]){PROXY_PROGRAM_NAME, NULL},
               environment.items ?: (char *[]){NULL});
    _exit(1);
}

/* A proxy that lets the time pass is ended: nobody would know which rules it follows. */
static int await_done(struct proxy_launcher *launcher, struct error *error)
{
    uint64_t deadline_ms = now_ms() + DONE_TIMEOUT_MS;
    launcher->awaits_done = true;
    for (uint64_t now;
         launcher->awaits_done && launcher->proxy_socket.loop && (now = now_ms()) < deadline_ms;)
        if (poll(&(struct pollfd){launcher->proxy_socket.fd, POLLIN, 0}, 1,
                 (int)(deadline_ms - now)) > 0)
            receive_report(launcher);
    if (!launcher->awaits_done)
        return launcher->done.text[0] ? fail(error, "%s", launcher->done.text) : 0;
    (void)kill(launcher->proxy, SIGKILL);
    return fail(error, "the proxy has ended, so no host can be reached");
}

/* With `waits`, returns what the proxy made of it. */
static int send_change(struct proxy_launcher *launcher, enum proxy_message type, const int *fds,
                       size_t count, bool waits, struct error *error)
{
    if (!launcher->proxy_socket.loop)
        return fail(error, "the proxy has ended, so no host can be reached");
    if (message_send(launcher->proxy_socket.fd, type, &waits, sizeof waits, fds, count) < 0)
        return fail_errno(error, "cannot reach the proxy");
    return waits ? await_done(launcher, error) : 0;
}

static int send_rules(struct proxy_launcher *launcher, const struct policy *policy,
                      const struct strlist *variables, bool waits, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRLIST struct strlist values = {0};
    STRLIST_EACH (rule, &policy->credential) {
        AUTO_FREE char *name = credential_name(rule);
        strlist_set(&values, name, strlist_get(variables, name) ?: "");
    }
    struct policy rules = *policy;
    proxy_rules_code(&(struct coder){.out = &text}, &rules, &values);
    AUTO_CLOSE int memfd = memfd_text_create(&text);
    if (memfd < 0 || lseek(memfd, 0, SEEK_SET) < 0)
        return fail_errno(error, "cannot send the proxy its rules");
    return send_change(launcher, PROXY_RULES, &memfd, 1, waits, error);
}

static int send_listeners(struct proxy_launcher *launcher, struct error *error)
{
    for (const struct published *port = launcher->published;
         port < launcher->published + launcher->published_count; port++)
        if (message_send(launcher->proxy_socket.fd, PROXY_PUBLISH, &port->ports, sizeof port->ports,
                         &port->listener.fd, 1) < 0)
            return fail_errno(error, "cannot reach the proxy");
    return 0;
}

/* As PID 1 of a namespace, it takes its helpers with it when it ends, and reaps them. */
static long clone_proxy(const struct plan *plan)
{
    if (!plan_has_namespaces(plan))
        return syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
    long proxy = syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0L, 0L, 0L, 0L);
    if (proxy < 0 && errno == EPERM)
        proxy = syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0L, 0L, 0L, 0L);
    return proxy;
}

static int start_proxy(struct proxy_launcher *launcher, struct error *error)
{
    const struct policy *policy = &launcher->plan->policy;
    struct proxy_setup setup = {.may_relay = policy_may_connect(policy),
                                .may_look_up =
                                    policy_names_hosts(policy) || policy->rules_may_change,
                                .may_open_tls = plan_has_trust_files(launcher->plan),
                                .reports_uses = policy->learns};
    int ends[2];
    if (launcher->proxy)
        return 0;
    if (message_pair(ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    watch_start(&launcher->proxy_socket, launcher->loop, ends[0], POLLIN, on_report, launcher);
    long proxy = clone_proxy(launcher->plan);
    if (proxy == 0)
        exec_proxy(ends[1]);
    close_fd(&ends[1]);
    launcher->proxy = (pid_t)proxy;
    if (proxy < 0 || message_send(ends[0], PROXY_BEGIN, &setup, sizeof setup, NULL, 0) < 0)
        return fail_errno(error, "cannot start the proxy");
    return 0;
}

static int hand_sockets_over(struct proxy_launcher *launcher, struct error *error)
{
    const struct plan *plan = launcher->plan;
    int fds[NETNS_FD_COUNT];
    size_t count = 0;
    for (; count < NETNS_FD_COUNT && launcher->netns_fds[count].loop; count++)
        fds[count] = launcher->netns_fds[count].fd;
    if (start_proxy(launcher, error) < 0 ||
        send_rules(launcher, &plan->policy, &plan->host.environment, false, error) < 0 ||
        send_listeners(launcher, error) < 0)
        return -1;
    if (message_send(launcher->proxy_socket.fd, PROXY_SERVE, NULL, 0, fds, count) < 0)
        return fail_errno(error, "cannot start the proxy");
    return 0;
}

static void serve(struct proxy_launcher *launcher)
{
    struct error error;
    if (launcher->is_serving)
        return;
    launcher->is_serving = true;
    if (hand_sockets_over(launcher, &error) < 0) {
        watch_close(&launcher->proxy_socket);
        launcher->observer->failed(launcher->owner, error.text);
    }
    close_sockets(launcher);
}

static void on_first_use(void *owner, short events)
{
    (void)events;
    serve(owner);
}

/* Making the certificates takes longer than a whole run of a short command, so the command starts
 * meanwhile. While a file has a lease, the kernel makes open() wait until the proxy has written and
 * closed it: see fcntl(2). With no owner, the lease sends no signal. */
static int send_trust_files(struct proxy_launcher *launcher, bool waits, struct error *error)
{
    int *fds = launcher->trust_files;
    size_t count = 0;
    for (; count < TRUST_FILE_COUNT && fds[count] >= 0; count++)
        waits = waits || fcntl(fds[count], F_SETLEASE, F_WRLCK) < 0 ||
                fcntl(fds[count], F_SETOWN, 0) < 0;
    int status = start_proxy(launcher, error) < 0
                     ? -1
                     : send_change(launcher, PROXY_TRUST_FILES, fds, count, waits, error);
    for (size_t i = 0; i < count; i++)
        close_fd(&fds[i]);
    return status;
}

int proxy_launcher_take_trust_files(struct proxy_launcher *launcher, int *fds, struct error *error)
{
    for (size_t i = 0; i < TRUST_FILE_COUNT; i++)
        launcher->trust_files[i] = take_fd(&fds[i]);
    const struct policy *policy = &launcher->plan->policy;
    return policy_opens_tls(policy) ? send_trust_files(launcher, policy->rules_may_change, error)
                                    : 0;
}

/* The socket also becomes readable when the sandbox ends. */
static bool keeper_has_written(const struct proxy_launcher *launcher)
{
    const struct watch *init = &launcher->netns_fds[NETNS_FD_INIT];
    return init->loop && recv(init->fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

static void on_keeper(void *owner, short events)
{
    struct proxy_launcher *launcher = owner;
    if (!(events & POLLHUP) || keeper_has_written(launcher))
        on_first_use(launcher, events);
    else
        launcher->netns_fds[NETNS_FD_INIT].events = 0;
}

static void await_first_use(struct proxy_launcher *launcher)
{
    struct watch *init = &launcher->netns_fds[NETNS_FD_INIT];
    init->ready = on_keeper;
    init->events = plan_keepers_use_proxy(launcher->plan) ? POLLIN : 0;
    for (size_t i = 0; i < launcher->published_count; i++)
        launcher->published[i].listener.events = POLLIN;
}

static void on_netns_socket(void *owner, short events)
{
    (void)events;
    struct proxy_launcher *launcher = owner;
    struct watch *init = &launcher->netns_fds[NETNS_FD_INIT];
    AUTO_MESSAGE struct message message;
    init->events = 0;
    /* If init has failed, it reports why on its own socket. */
    if (message_receive(init->fd, &message, MSG_DONTWAIT) <= 0)
        return;
    for (size_t i = NETNS_FD_RESOLVER; i < NETNS_FD_COUNT && message.fds[i - 1] >= 0; i++)
        watch_start(&launcher->netns_fds[i], launcher->loop, take_fd(&message.fds[i - 1]), POLLIN,
                    on_first_use, launcher);
    await_first_use(launcher);
}

static int publish(struct proxy_launcher *launcher, const char *ports, struct error *error)
{
    struct published *port = &launcher->published[launcher->published_count];
    if (publish_parse(ports, &port->ports.host, &port->ports.inside, error) < 0)
        return fail_context(error, "--publish %s", ports);
    uint16_t host_port = port->ports.host;
    int listener = listen_on_loopback(SOCK_STREAM, host_port);
    if (listener < 0) {
        fail_errno(error, "--publish %s: cannot listen on 127.0.0.1:%u", ports, host_port);
        return fail_hint(error, "choose another host port");
    }
    watch_start(&port->listener, launcher->loop, listener, 0, on_first_use, launcher);
    launcher->published_count++;
    return 0;
}

/* Listens on the ports that are not published yet. */
static int publish_all(struct proxy_launcher *launcher, const struct policy *policy,
                       struct error *error)
{
    free(launcher->published);
    launcher->published = allocate(policy->publish.count * sizeof *launcher->published + 1);
    launcher->published_count = 0;
    STRLIST_EACH (ports, &policy->publish)
        if (!strlist_has(&launcher->published_rules, ports) && publish(launcher, ports, error) < 0)
            return -1;
    return 0;
}

static void note_published(struct proxy_launcher *launcher, const struct policy *policy)
{
    strlist_free(&launcher->published_rules);
    strlist_add_all(&launcher->published_rules, &policy->publish);
}

int proxy_launcher_change_rules(struct proxy_launcher *launcher, const struct policy *policy,
                                const struct strlist *values, struct error *error)
{
    serve(launcher);
    bool needs_trust = policy_opens_tls(policy) && launcher->trust_files[0] >= 0;
    bool has_failed = publish_all(launcher, policy, error) < 0 ||
                      (needs_trust && send_trust_files(launcher, true, error) < 0) ||
                      send_rules(launcher, policy, values, true, error) < 0 ||
                      send_listeners(launcher, error) < 0;
    close_sockets(launcher);
    if (!has_failed)
        note_published(launcher, policy);
    return has_failed ? -1 : 0;
}

/* Checks what could make the proxy fail later, while the run can still be refused. */
static int prepare(struct proxy_launcher *launcher, struct error *error)
{
    const struct policy *policy = &launcher->plan->policy;
    struct upstreams upstreams = {0};
    int status = policy_names_hosts(policy) ? upstreams_init(&upstreams, environ, error) : 0;
    upstreams_free(&upstreams);
    bool serves = policy_names_hosts(policy) || policy->host_port.count;
    if (status < 0 || (serves && http_load(error) < 0) || publish_all(launcher, policy, error) < 0)
        return -1;
    note_published(launcher, policy);
    return 0;
}

struct proxy_launcher *proxy_launcher_open(struct loop *loop, const struct plan *plan,
                                           int *netns_socket, const struct proxy_observer *observer,
                                           void *owner, struct error *error)
{
    struct proxy_launcher *launcher = allocate(sizeof *launcher);
    *launcher =
        (struct proxy_launcher){.loop = loop, .plan = plan, .observer = observer, .owner = owner};
    memset(launcher->trust_files, -1, sizeof launcher->trust_files);
    int ends[2];
    if (prepare(launcher, error) < 0 ||
        (message_pair(ends) < 0 && fail_errno(error, "cannot make a socket pair"))) {
        proxy_launcher_close(launcher);
        return NULL;
    }
    watch_start(&launcher->netns_fds[NETNS_FD_INIT], loop, ends[0], POLLIN, on_netns_socket,
                launcher);
    if (!plan_has_namespaces(plan))
        await_first_use(launcher);
    *netns_socket = ends[1];
    return launcher;
}

/* A command may send its last bytes and end at once. The proxy gets a moment to pass them on. */
static void await_flush(struct proxy_launcher *launcher)
{
    struct pollfd listener = {launcher->netns_fds[NETNS_FD_LISTENER].fd, POLLIN, 0};
    struct error ignored;
    bool is_serving = launcher->is_serving;
    if (launcher->netns_fds[NETNS_FD_LISTENER].loop
            ? poll(&listener, 1, 0) > 0
            : launcher->netns_fds[NETNS_FD_INIT].events && keeper_has_written(launcher))
        is_serving = hand_sockets_over(launcher, &ignored) == 0;
    if (!is_serving || !launcher->proxy_socket.loop ||
        shutdown(launcher->proxy_socket.fd, SHUT_RDWR) < 0)
        return;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, launcher->proxy, 0);
    if (process >= 0)
        (void)poll(&(struct pollfd){process, POLLIN, 0}, 1, FINAL_FLUSH_TIMEOUT_MS);
}

void proxy_launcher_close(struct proxy_launcher *launcher)
{
    if (!launcher)
        return;
    await_flush(launcher);
    close_sockets(launcher);
    watch_close(&launcher->proxy_socket);
    if (launcher->proxy > 0 && kill(launcher->proxy, SIGKILL) == 0) {
        (void)kill(-launcher->proxy, SIGKILL); /* it has not been reaped, so the ID is its own */
        (void)TEMP_FAILURE_RETRY(waitpid(launcher->proxy, NULL, 0));
    }
    for (size_t i = 0; i < TRUST_FILE_COUNT; i++)
        close_fd(&launcher->trust_files[i]);
    strlist_free(&launcher->published_rules);
    free(launcher->published);
    free(launcher);
}
