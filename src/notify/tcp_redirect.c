/* Connections of programs that know nothing of proxies. The network namespace is empty, so all of
 * them would fail: the keeper reports those that are not allowed, and redirects the others to the
 * proxy. Nothing rests on this. A call that avoids it stays in the namespace, and the proxy checks
 * again. */
#include "notify/call.h"

#include "proxy/dns.h"
#include "proxy/proxy_protocol.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/tcp_listeners.h"
#include "util/text.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The proxy may have yet to start. */
#define PROXY_TIMEOUT_MS 10000

static int connect_to_loopback(int fd, int family, uint16_t port)
{
    union socket_address address;
    struct address loopback = address_loopback(AF_INET);
    socklen_t length = address_to_socket(&loopback, port, &address);
    if (family == AF_INET6) {
        address.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        *(struct address *)address.v6.sin6_addr.s6_addr = loopback;
        length = sizeof address.v6;
        /* This fails on a bound socket, and then connect() tells if that matters. */
        (void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    }
    return connect(fd, &address.any, length);
}

static int timeout_ms(const struct call *call)
{
    uint64_t left_ms = call->notifier->time_left_ms(call->notifier->owner);
    return left_ms < PROXY_TIMEOUT_MS ? (int)left_ms : PROXY_TIMEOUT_MS;
}

static bool becomes_ready(const struct call *call, int fd, short event)
{
    return poll(&(struct pollfd){fd, event, 0}, 1, timeout_ms(call)) > 0;
}

/* Only the proxy knows which name a fake address has, so it decides. */
static bool proxy_allows(const struct call *call, const struct destination *to)
{
    int ends[2];
    if (message_pair(ends) < 0)
        return false;
    AUTO_CLOSE int ours = ends[0];
    int status =
        message_send(call->notifier->proxy_socket, INSIDE_QUESTION, to, sizeof *to, &ends[1], 1);
    close_fd(&ends[1]);
    if (status < 0 || !becomes_ready(call, ours, POLLIN))
        return false;
    struct redirect_answer answer;
    AUTO_MESSAGE struct message reply;
    if (message_receive(ours, &reply, MSG_DONTWAIT) <= 0 ||
        !message_body(&reply, &answer, sizeof answer))
        return false;
    answer.refusal.what.text[sizeof answer.refusal.what.text - 1] = '\0';
    answer.refusal.hint[sizeof answer.refusal.hint - 1] = '\0';
    if (!answer.is_allowed)
        call_report(call, DENIAL_NETWORK, answer.refusal.what.text, answer.refusal.hint);
    return answer.is_allowed;
}

static int64_t connect_to_proxy(const struct call *call, int family,
                                const struct redirect_header *redirect)
{
    int borrowed = call_borrow_socket(call, (int)call->arguments[0], family);
    if (borrowed < 0)
        return borrowed;
    AUTO_CLOSE int fd = borrowed;
    union socket_address peer;
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) == 0)
        return -EISCONN;
    /* A send timeout bounds a blocking connect(), which a full queue would otherwise hold up. */
    long most_ms = timeout_ms(call);
    struct timeval own, timeout = {most_ms / 1000, most_ms % 1000 * 1000};
    if (getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &own, &(socklen_t){sizeof own}) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0)
        return -errno;
    int code = connect_to_loopback(fd, family, PROXY_PORT) < 0 ? errno : 0;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &own, sizeof own) < 0)
        return -errno;
    if (code && code != EINPROGRESS)
        return -code;
    if (!becomes_ready(call, fd, POLLOUT)) {
        (void)shutdown(fd, SHUT_RDWR);
        return -ETIMEDOUT;
    }
    return send(fd, redirect, sizeof *redirect, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : -code;
}

/* A process that is not dumpable does not show its descriptors, and is assumed to use TCP. */
static bool is_tcp(const struct call *call)
{
    char path[64], protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", call->thread, (int)call->arguments[0]);
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0 ||
           is_among(protocol, "TCP TCPv6 MPTCP MPTCPv6");
}

int64_t redirect_to_proxy(const struct call *call)
{
    const struct plan *plan = call->notifier->plan;
    union socket_address given;
    struct destination to;
    struct refusal refusal;
    size_t length =
        (socklen_t)call->arguments[2] < sizeof given ? (socklen_t)call->arguments[2] : sizeof given;
    if (!plan_has_own_network(plan) || call_read(call, call->arguments[1], &given, length) < 0 ||
        !destination_from_socket(&to, &given, length) || !to.port)
        return CALL_PROCEEDS;
    bool is_loopback = address_is_loopback(&to.address);
    if (!is_tcp(call)) { /* which is all that the proxy carries */
        if (!is_loopback && !is_fake_address(&to.address))
            call_report(call, DENIAL_NETWORK, destination_format(&to).text, "--net host");
        return CALL_PROCEEDS;
    }

    if (is_loopback && (to.port == RESOLVER_PORT || port_has_listener(to.port)))
        return CALL_PROCEEDS;

    struct redirect_header redirect = {REDIRECT_MAGIC, to.address, to.port};
    if (is_fake_address(&to.address) && plan_keepers_use_proxy(plan))
        return proxy_allows(call, &to) ? connect_to_proxy(call, given.any.sa_family, &redirect)
                                       : -ENETUNREACH;
    if (access_allows(&plan->access, &to, &refusal))
        return connect_to_proxy(call, given.any.sa_family, &redirect);
    call_report(call, is_loopback ? SUSPECTED_PORT : DENIAL_NETWORK, refusal.what.text,
                refusal.hint);
    return CALL_PROCEEDS;
}
