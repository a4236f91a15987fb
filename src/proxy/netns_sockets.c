/* Makes the proxy's sockets inside the sandbox. A command with any route out of its network
 * namespace could ignore the proxy and reach every host. So the namespace has only a loopback
 * device, and the proxy stays outside it.
 *
 * A socket belongs to the namespace in which it was made, whoever holds it. Init therefore binds
 * the proxy's ports on the sandbox's loopback and sends the descriptors out with SCM_RIGHTS. It
 * does so before any command starts, so a command cannot take those ports first. For --publish,
 * init later makes connections on request. No socket of the host's network is sent in.
 *
 * References: network_namespaces(7), unix(7).
 * Tests: tests/network.bats */
#include "proxy/netns_sockets.h"

#include "proxy/proxy_protocol.h"
#include "util/io.h"
#include "util/message.h"

#include <errno.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#define BACKLOG 4096

int listen_on_loopback(int type, uint16_t port)
{
    union socket_address address;
    struct address loopback = address_loopback(AF_INET);
    socklen_t length = address_to_socket(&loopback, port, &address);
    bool is_stream = type == SOCK_STREAM;
    AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        (is_stream && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, &address.any, length) < 0 || (is_stream && listen(fd, BACKLOG) < 0))
        return -1;
    return take_fd(&fd);
}

int start_connection(const struct address *to, uint16_t port)
{
    union socket_address address;
    socklen_t length = address_to_socket(to, port, &address);
    AUTO_CLOSE int fd =
        socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &address.any, length) < 0 && errno != EINPROGRESS))
        return -1;
    return take_fd(&fd);
}

/* With AI_ADDRCONFIG, glibc asks for no IPv4 address unless there is one besides 127.0.0.1. */
static int add_second_address(int any_socket)
{
    struct ifreq alias = {.ifr_name = "lo:0"};
    struct sockaddr_in second = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
    memcpy(&alias.ifr_addr, &second, sizeof second);
    return ioctl(any_socket, SIOCSIFADDR, &alias);
}

int netns_sockets_open(int netns_socket, const struct policy *policy, struct error *error)
{
    bool has_proxy_port = policy_may_connect(policy);
    bool has_names = policy_names_hosts(policy) || policy->rules_may_change;
    AUTO_CLOSE int resolver = listen_on_loopback(SOCK_DGRAM, RESOLVER_PORT);
    AUTO_CLOSE int listener = has_proxy_port ? listen_on_loopback(SOCK_STREAM, PROXY_PORT) : -1;
    if (resolver < 0 || (has_proxy_port && listener < 0) ||
        (has_names && add_second_address(resolver) < 0) ||
        message_send(netns_socket, INSIDE_SOCKETS, NULL, 0, (int[]){resolver, listener},
                     1U + has_proxy_port) < 0)
        return fail_errno(error, "cannot open the proxy's sockets in the sandbox");
    return 0;
}

static void on_request(void *owner, short events)
{
    (void)events;
    struct inside_dialer *dialer = owner;
    struct destination to;
    AUTO_MESSAGE struct message request;
    if (message_receive(dialer->watch.fd, &request, MSG_DONTWAIT) <= 0) {
        dialer->watch.events = 0;
        return;
    }
    if (!message_body(&request, &to, sizeof to) || !address_is_loopback(&to.address))
        return;
    AUTO_CLOSE int fd = dialer->dial(&to.address, to.port);
    /* With no answer, the proxy drops the connection that it was for. */
    if (fd >= 0 && set_nonblocking(request.fds[0]) == 0)
        (void)message_send(request.fds[0], 0, NULL, 0, &fd, 1);
}

void netns_sockets_watch(struct inside_dialer *dialer, struct loop *loop, int netns_socket,
                         inside_dial *dial)
{
    dialer->dial = dial;
    if (netns_socket >= 0)
        watch_start(&dialer->watch, loop, netns_socket, POLLIN, on_request, dialer);
}
