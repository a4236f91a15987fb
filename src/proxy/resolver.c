/* Answers the sandbox's DNS queries, and its keepers' questions. */
#include "proxy/connection.h"

#include "util/text.h"

#include <string.h>

enum { TYPE_POINTER = 12, TYPE_IPV6 = 28 };

/* Runtimes ask these of their own accord, and each IPv6 question comes with one for IPv4. */
static bool is_routine(const struct proxy *proxy, const struct dns_query *query)
{
    const char *name = query->host.name;
    return query->type == TYPE_POINTER || query->type == TYPE_IPV6 ||
           strcasecmp(name, proxy->own_name) == 0 || strcmp(name, "localhost") == 0 ||
           ends_with(name, ".localhost");
}

/* Without mounts a command reads the host's resolv.conf, and so tries a name that was refused again
 * under each search domain. */
static bool is_search(const char *name)
{
    static char refused[HOST_NAME_SIZE];
    if (*refused && starts_with(name, refused) && name[strlen(refused)] == '.')
        return true;
    memcpy(refused, name, strlen(name) + 1);
    return false;
}

/* A host that the person will be asked about needs an address too. Its connection then waits. */
static bool may_be_allowed(const struct proxy *proxy, const struct destination *destination,
                           struct refusal *refusal)
{
    return access_allows(&proxy->access, destination, refusal) ||
           (proxy_may_ask(proxy, destination) &&
            strcasecmp(destination->name, proxy->own_name) != 0);
}

static void answer_query(struct proxy *proxy, const uint8_t *packet, size_t length,
                         struct buffer *reply)
{
    struct dns_query query;
    struct refusal refusal;
    if (!dns_parse_query(packet, length, &query))
        return;
    if (query.host.name[0] && may_be_allowed(proxy, &query.host, &refusal)) {
        struct address address = fake_address_for(&proxy->fake_addresses, query.host.name);
        dns_add_reply(reply, packet, &query, &address);
        return;
    }
    if (query.host.name[0] && !is_routine(proxy, &query) &&
        (proxy->resolver.loop || !is_search(query.host.name)))
        proxy->refused(&refusal);
    dns_add_reply(reply, packet, &query, NULL);
}

/* The keeper reports a refusal, since it may have more to try. */
static void answer_keeper(struct proxy *proxy, const struct message *question)
{
    struct destination destination;
    struct redirect_answer answer = {0};
    if (!message_body(question, &destination, sizeof destination))
        return;
    destination.name[sizeof destination.name - 1] = '\0';
    bool is_named = destination.name[0];
    proxy_restore_name(proxy, &destination);
    answer.is_allowed = may_be_allowed(proxy, &destination, &answer.refusal);
    answer.needs_approval = proxy_may_ask(proxy, &destination);
    answer.address = is_named && answer.is_allowed
                         ? fake_address_for(&proxy->fake_addresses, destination.name)
                         : destination.address;
    (void)message_send(question->fds[0], 0, &answer, sizeof answer, NULL, 0);
}

void resolver_answer(struct proxy *proxy, const struct message *message)
{
    AUTO_BUFFER struct buffer reply = {0};
    if (message->type == INSIDE_QUESTION)
        answer_keeper(proxy, message);
    else if (message->type == INSIDE_QUERY)
        answer_query(proxy, (const uint8_t *)message->body, message->length, &reply);
    if (reply.length)
        (void)send(message->fds[0], reply.data, reply.length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void on_datagram(void *owner, short events)
{
    (void)events;
    struct proxy *proxy = owner;
    uint8_t packet[1500];
    union socket_address sender;
    socklen_t size = sizeof sender;
    AUTO_BUFFER struct buffer reply = {0};
    ssize_t length = recvfrom(proxy->resolver.fd, packet, sizeof packet, 0, &sender.any, &size);
    if (length > 0)
        answer_query(proxy, packet, (size_t)length, &reply);
    if (reply.length) /* a lost datagram is asked for again */
        (void)sendto(proxy->resolver.fd, reply.data, reply.length, 0, &sender.any, size);
}

void resolver_start(struct proxy *proxy, int fd)
{
    watch_start(&proxy->resolver, proxy->loop, fd, POLLIN, on_datagram, proxy);
}
