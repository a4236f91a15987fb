/* Keeps copies of the command's sockets, where the keeper cannot take one later.
 *
 * Docker's filter refuses pidfd_getfd. A new socket in the old one's place would lose its options
 * and its epoll registrations. So the keeper makes each socket, and keeps it until it is connected
 * or listening. A copy also keeps a socket open that the command has closed, which nothing reports,
 * so the keeper looks for those at intervals and before each bind(). No guard rests on any of this.
 *
 * Tests: tests/hosts.bats */
#include "notify/sockets.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

#define SWEEP_INTERVAL_MS 100
/* The time that a sweep takes grows with the square of their number. */
#define MAX_HELD 4096

struct held {
    LIST_ENTRY(held) link;
    struct watch watch; /* it owns the copy, and waits only while a connection is being made */
    struct stat identity;
    char place[48]; /* where in /proc the command was last seen to have it, or "" */
};

static LIST_HEAD(, held) sockets;
static size_t count;
static struct timer sweep_timer;

bool held_sockets_wanted(const struct call *call, int family)
{
    const struct plan *plan = call->notifier->plan;
    bool is_ip = family == AF_INET || family == AF_INET6;
    bool is_bound_by_keeper = family == AF_NETLINK && plan_has_virtual_loopback(plan) &&
                              plan->host.landlock_abi < LANDLOCK_ABI_NETWORK;
    return (plan->filter.traits & FILTER_HOLDS_SOCKETS) &&
           (is_ip || is_bound_by_keeper ||
            (family == AF_UNIX && plan->filter.traits & FILTER_UNIX_SOCKETS));
}

static struct held *find(const struct stat *identity)
{
    struct held *held = LIST_FIRST(&sockets);
    while (held && !same_file(&held->identity, identity))
        held = LIST_NEXT(held, link);
    return held;
}

static void release(struct held *held)
{
    LIST_REMOVE(held, link);
    count--;
    watch_close(&held->watch);
    free(held);
}

/* A datagram socket can be connected again, and a netlink socket always has a peer. */
static bool is_settled(const struct held *held)
{
    struct sockaddr_storage peer;
    if (getpeername(held->watch.fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    int type = socket_option(held->watch.fd, SOL_SOCKET, SO_TYPE);
    return type == SOCK_STREAM || type == SOCK_SEQPACKET;
}

static void on_writable(void *owner, short events)
{
    (void)events;
    struct held *held = owner;
    held->watch.events = 0;
    if (is_settled(held))
        release(held);
}

static void find_places_in(pid_t process)
{
    AUTO_FREE char *path = format_string("/proc/%d/fd", process);
    AUTO_CLOSEDIR DIR *descriptors = open_directory(AT_FDCWD, path);
    for (struct dirent *entry; descriptors && (entry = next_entry(descriptors));) {
        char target[8];
        struct stat status;
        /* The link first, since stat() could wait for a file system. */
        bool is_socket = readlinkat(dirfd(descriptors), entry->d_name, target, 1) == 1 &&
                         target[0] == 's' &&
                         fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0;
        struct held *held = is_socket ? find(&status) : NULL;
        if (held)
            snprintf(held->place, sizeof held->place, "%s/%.10s", path, entry->d_name);
    }
}

bool held_sockets_sweep(void)
{
    bool has_lost = false, has_released = false;
    struct stat status;
    for (struct held *held = LIST_FIRST(&sockets); held; held = LIST_NEXT(held, link)) {
        if (stat(held->place, &status) < 0 || !same_file(&held->identity, &status))
            held->place[0] = '\0';
        has_lost = has_lost || !held->place[0];
    }
    AUTO_PIDLIST struct pidlist processes = {0};
    if (has_lost)
        process_descendants(getpid(), &processes);
    for (size_t i = 0; i < processes.count; i++)
        find_places_in(processes.items[i]);
    for (struct held *held = LIST_FIRST(&sockets), *next; held; held = next) {
        next = LIST_NEXT(held, link);
        if (held->place[0] && !is_settled(held))
            continue;
        release(held);
        has_released = true;
    }
    return has_released;
}

bool held_sockets_have_room(void)
{
    return count < MAX_HELD || held_sockets_sweep();
}

static void on_sweep_timer(void *loop)
{
    (void)held_sockets_sweep();
    if (!LIST_EMPTY(&sockets))
        timer_start(&sweep_timer, loop, SWEEP_INTERVAL_MS, on_sweep_timer, loop);
}

void held_sockets_add(const struct call *call, int fd)
{
    struct loop *loop = call->notifier->loop;
    struct held *held = allocate(sizeof *held);
    watch_start(&held->watch, loop, fd, 0, on_writable, held);
    LIST_INSERT_HEAD(&sockets, held, link);
    count++;
    if (fstat(fd, &held->identity) < 0)
        release(held);
    if (sweep_timer.loop)
        return;
    raise_descriptor_limit();
    timer_start(&sweep_timer, loop, SWEEP_INTERVAL_MS, on_sweep_timer, loop);
}

int held_sockets_find(const struct stat *socket)
{
    const struct held *held = find(socket);
    return held ? fcntl(held->watch.fd, F_DUPFD_CLOEXEC, 0) : -1;
}

void held_sockets_release(int fd)
{
    struct stat status;
    struct held *held = !LIST_EMPTY(&sockets) && fstat(fd, &status) == 0 ? find(&status) : NULL;
    if (held)
        release(held);
}

void held_sockets_settle(const struct call *call)
{
    struct stat status;
    struct held *held =
        !LIST_EMPTY(&sockets) && call_stat_descriptor(call, (int)call->arguments[0], &status) == 0
            ? find(&status)
            : NULL;
    if (held && is_settled(held))
        release(held);
    else if (held)
        held->watch.events = POLLOUT;
}
