/* What a command gets for a UDP socket where it has no network namespace.
 *
 * A real one could send to any address, since sendmsg() names its destination in memory. This is
 * one end of a pair of Unix packet sockets, which ignore a destination and cannot be connected
 * anew. The keeper has the other end. Once the command has "connected" to port 53 of any address,
 * its packets go to the proxy's resolver, which knows only the allowed names.
 *
 * References: unix(7), resolv.conf(5).
 * Tests: tests/loopback.bats, tests/guard-loopback.bats */
#include "notify/sockets.h"

#include "proxy/dns.h"
#include "proxy/proxy_protocol.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/message.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

#define MAX_SOCKETS 512

struct resolver_socket {
    LIST_ENTRY(resolver_socket) link;
    const struct notifier *notifier;
    struct watch far_end;
    ino_t inode; /* of the command's end */
    int family;
    union socket_address server; /* all zeroes until it is connected */
};

static LIST_HEAD(, resolver_socket) sockets;
static size_t count;

static void forget(struct resolver_socket *socket)
{
    LIST_REMOVE(socket, link);
    count--;
    watch_close(&socket->far_end);
    free(socket);
}

static void on_packet(void *owner, short events)
{
    struct resolver_socket *socket = owner;
    const struct notifier *notifier = socket->notifier;
    char packet[1500];
    ssize_t length = recv(socket->far_end.fd, packet, sizeof packet, MSG_DONTWAIT);
    if (length <= 0 && events & (POLLHUP | POLLRDHUP | POLLERR)) {
        forget(socket);
    } else if (!socket->server.any.sa_family) {
        notifier->denied(notifier->owner, DENIAL_NETWORK, "a UDP datagram", "--net host");
        forget(socket); /* so that the next one fails, and makes no flood of denials */
    } else if (length > 0 && poll(&(struct pollfd){notifier->proxy_socket, POLLOUT, 0}, 1, 0) > 0) {
        /* A query that is lost is asked again. */
        (void)message_send(notifier->proxy_socket, INSIDE_QUERY, packet, (size_t)length,
                           &socket->far_end.fd, 1);
    }
}

int64_t resolver_socket_create(const struct call *call, int family, int type)
{
    int ends[2];
    struct stat status;
    if (count == MAX_SOCKETS)
        return -ENOBUFS;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (type & SOCK_NONBLOCK), 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int theirs = ends[0], ours = ends[1];
    if (fstat(theirs, &status) < 0)
        return -errno;
    struct resolver_socket *socket = allocate(sizeof *socket);
    *socket = (struct resolver_socket){
        .notifier = call->notifier, .inode = status.st_ino, .family = family};
    watch_start(&socket->far_end, call->notifier->loop, take_fd(&ours), POLLIN | POLLRDHUP,
                on_packet, socket);
    LIST_INSERT_HEAD(&sockets, socket, link);
    count++;
    return call_answer_with_descriptor(call, theirs, type & SOCK_CLOEXEC);
}

struct resolver_socket *resolver_socket_find(const struct call *call)
{
    struct stat status;
    struct resolver_socket *socket = LIST_FIRST(&sockets);
    if (!socket || call_stat_descriptor(call, (int)call->arguments[0], &status) < 0 ||
        !S_ISSOCK(status.st_mode))
        return NULL;
    while (socket && socket->inode != status.st_ino)
        socket = LIST_NEXT(socket, link);
    return socket;
}

/* The C library also connects to each address of a name, only to sort them. */
int64_t resolver_socket_connect(const struct call *call, struct resolver_socket *socket,
                                const struct given_address *address, const struct destination *to)
{
    if (to->port == RESOLVER_PORT) {
        memcpy(&socket->server, address, sizeof socket->server);
        return 0;
    }
    if (to->port && !address_is_loopback(&to->address) && !is_fake_address(&to->address) &&
        !policy_may_connect(&call->notifier->plan->policy))
        call_report(call, DENIAL_NETWORK, destination_format(to).text, "--net host");
    return -ENETUNREACH;
}

bool resolver_socket_name(const struct resolver_socket *socket, bool of_peer,
                          union socket_address *name)
{
    *name = of_peer ? socket->server
                    : (union socket_address){.v6.sin6_family = (sa_family_t)socket->family};
    return name->any.sa_family != 0;
}

/* Some resolvers check who sent a reply. The kernel leaves the place for the address as it is,
 * since the far end has none. */
int64_t handle_receive(const struct call *call)
{
    const struct resolver_socket *socket = resolver_socket_find(call);
    if (socket && socket->server.any.sa_family)
        (void)call_write_address(call, call->arguments[4], call->arguments[5], &socket->server);
    return CALL_PROCEEDS;
}
