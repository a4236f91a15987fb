/* Starts and ends the proxy. A command that subverted a mere fork of the supervisor would find
 * the caller's environment, the secrets and the supervisor's descriptors in it. So the proxy is
 * executed afresh, with one socket and only the variables for upstream proxies, the resolver and
 * the loader, and it receives its rules over that socket.
 *
 * It is cloned as PID 1 of a new PID namespace, where it can signal no host process, and where
 * the kernel kills its helpers when it ends. Under the landlock backend its filter alone stops
 * signals, and its helpers are killed as its process group. It has its own session and no standard
 * streams before the exec, so it never holds the caller's terminal.
 *
 * References: pid_namespaces(7).
 * Tests: tests/network.bats */
#include "proxy/proxy_launcher.h"

#include "proxy/http.h"
#include "proxy/netns_sockets.h"
#include "proxy/proxy_protocol.h"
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

struct published {
    struct watch listener;
    uint16_t inside_port;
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
    if (message.type == PROXY_DENIAL && what_length < message.length)
        launcher->observer->denied(launcher->owner, message.body, message.body + what_length + 1);
    else if (message.type == PROXY_USE)
        forward_use(launcher, &message);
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
                           "no_proxy NO_PROXY RES_OPTIONS LOCALDOMAIN LD_LIBRARY_PATH"))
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

static int send_list(int socket_fd, enum proxy_message type, const struct strlist *list)
{
    STRLIST_EACH (item, list)
        if (message_send(socket_fd, type, item, strlen(item), NULL, 0) < 0)
            return -1;
    return 0;
}

static int send_configuration(const struct proxy_launcher *launcher)
{
    const struct policy *policy = &launcher->plan->policy;
    int socket_fd = launcher->proxy_socket.fd, fds[NETNS_FD_COUNT];
    if (send_list(socket_fd, PROXY_ALLOW_HOST, &policy->allow_host) < 0 ||
        send_list(socket_fd, PROXY_DENY_HOST, &policy->deny_host) < 0 ||
        send_list(socket_fd, PROXY_HOST_PORT, &policy->host_port) < 0)
        return -1;
    for (size_t i = 0; i < launcher->published_count; i++) {
        const struct published *port = &launcher->published[i];
        if (message_send(socket_fd, PROXY_PUBLISH, &port->inside_port, sizeof port->inside_port,
                         &port->listener.fd, 1) < 0)
            return -1;
    }
    size_t count = 0;
    for (; count < NETNS_FD_COUNT && launcher->netns_fds[count].loop; count++)
        fds[count] = launcher->netns_fds[count].fd;
    return message_send(socket_fd, PROXY_SERVE, &policy->learns, sizeof policy->learns, fds, count);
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
    int ends[2];
    if (message_pair(ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    watch_start(&launcher->proxy_socket, launcher->loop, ends[0], POLLIN, on_report, launcher);
    long proxy = clone_proxy(launcher->plan);
    if (proxy == 0)
        exec_proxy(ends[1]);
    close_fd(&ends[1]);
    launcher->proxy = (pid_t)proxy;
    if (proxy < 0 || send_configuration(launcher) < 0)
        return fail_errno(error, "cannot start the proxy");
    return 0;
}

static void on_first_use(void *owner, short events)
{
    (void)events;
    struct proxy_launcher *launcher = owner;
    struct error error;
    if (start_proxy(launcher, &error) < 0) {
        watch_close(&launcher->proxy_socket);
        launcher->observer->failed(launcher->owner, error.text);
    }
    close_sockets(launcher);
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
    uint16_t host_port;
    if (publish_parse(ports, &host_port, &port->inside_port, error) < 0)
        return fail_context(error, "--publish %s", ports);
    int listener = listen_on_loopback(SOCK_STREAM, host_port);
    if (listener < 0) {
        fail_errno(error, "--publish %s: cannot listen on 127.0.0.1:%u", ports, host_port);
        return fail_hint(error, "choose another host port");
    }
    watch_start(&port->listener, launcher->loop, listener, 0, on_first_use, launcher);
    launcher->published_count++;
    return 0;
}

/* Checks what could make the proxy fail later, while the run can still be refused. */
static int prepare(struct proxy_launcher *launcher, struct error *error)
{
    const struct policy *policy = &launcher->plan->policy;
    struct upstreams upstreams = {0};
    int status = policy->allow_host.count ? upstreams_init(&upstreams, environ, error) : 0;
    upstreams_free(&upstreams);
    bool serves = policy->allow_host.count || policy->host_port.count || policy->publish.count;
    if (status < 0 || (serves && http_load(error) < 0))
        return -1;
    launcher->published = allocate(policy->publish.count * sizeof *launcher->published + 1);
    STRLIST_EACH (ports, &policy->publish)
        if (publish(launcher, ports, error) < 0)
            return -1;
    return 0;
}

struct proxy_launcher *proxy_launcher_open(struct loop *loop, const struct plan *plan,
                                           int *netns_socket, const struct proxy_observer *observer,
                                           void *owner, struct error *error)
{
    struct proxy_launcher *launcher = allocate(sizeof *launcher);
    *launcher =
        (struct proxy_launcher){.loop = loop, .plan = plan, .observer = observer, .owner = owner};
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
    if (launcher->netns_fds[NETNS_FD_LISTENER].loop
            ? poll(&listener, 1, 0) > 0
            : launcher->netns_fds[NETNS_FD_INIT].events && keeper_has_written(launcher))
        (void)start_proxy(launcher, &ignored);
    if (!launcher->proxy_socket.loop || shutdown(launcher->proxy_socket.fd, SHUT_RDWR) < 0)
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
    free(launcher->published);
    free(launcher);
}
