#include "proxy/peer.h"

#include "util/io.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE 65536
#define SPLICE_PIPE_SIZE (1 << 20)
/* The kernel counts pipe memory against the user, so there are few; other streams are copied. */
#define SPLICE_PIPE_COUNT 8
#define PROBE_SECONDS 5

struct splice_pipe {
    int ends[2];
    bool open, taken;
};

static struct splice_pipe *take_splice_pipe(void)
{
    static struct splice_pipe splice_pipes[SPLICE_PIPE_COUNT];
    for (struct splice_pipe *pipe = splice_pipes; pipe < splice_pipes + SPLICE_PIPE_COUNT; pipe++) {
        if (pipe->taken)
            continue;
        if (!pipe->open && pipe2(pipe->ends, O_CLOEXEC | O_NONBLOCK) < 0)
            return NULL;
        if (!pipe->open) /* a small pipe is only slower */
            (void)fcntl(pipe->ends[0], F_SETPIPE_SZ, SPLICE_PIPE_SIZE);
        pipe->open = pipe->taken = true;
        return pipe;
    }
    return NULL;
}

static void release_splice_pipe(struct peer *peer)
{
    struct splice_pipe *pipe = TAKE(peer->pipe);
    if (!pipe)
        return;
    if (peer->piped) { /* leftover bytes must not reach another connection */
        close_fd(&pipe->ends[0]);
        close_fd(&pipe->ends[1]);
        pipe->open = false;
    }
    pipe->taken = false;
    peer->piped = 0;
}

void peer_open(struct peer *peer, struct loop *loop, int fd,
               void (*ready)(void *owner, short events), void *owner)
{
    /* The sender has already chosen when to send; a second delay would only add up. */
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    watch_start(&peer->watch, loop, fd, 0, ready, owner);
}

void peer_enable_keepalive(struct peer *peer)
{
    int fd = peer->watch.fd, seconds = PROBE_SECONDS;
    /* If these fail, the limit on idle time still holds. */
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

bool peer_is_open(const struct peer *peer)
{
    return peer->watch.loop != NULL;
}

bool peer_has_hidden_input(const struct peer *peer)
{
    return peer->tls && (peer->watch.events & POLLIN) && tls_may_have_input(peer->tls);
}

bool peer_was_cut_off(const struct peer *peer)
{
    return peer->tls && tls_was_cut_off(peer->tls);
}

bool peer_is_idle(struct peer *peer)
{
    char byte;
    if (peer->tls) /* which has messages of its own */
        return !peer->in.length && tls_read(peer->tls, &peer->in) == FLOW_WAIT;
    return peer_is_open(peer) && !peer->in.length &&
           recv(peer->watch.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

void peer_abort(struct peer *peer)
{
    if (peer_is_open(peer))
        (void)setsockopt(peer->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                         sizeof(struct linger));
}

void peer_close(struct peer *peer)
{
    watch_close(&peer->watch);
    release_splice_pipe(peer);
    tls_free(TAKE(peer->tls));
    buffer_free(&peer->in);
    buffer_free(&peer->out);
}

static enum flow wait_for(struct peer *peer, short event)
{
    peer->watch.events = (short)(peer->watch.events | event);
    return FLOW_WAIT;
}

static enum flow after_read(struct peer *peer, ssize_t got)
{
    if (got < 0)
        return errno == EAGAIN ? wait_for(peer, POLLIN) : FLOW_BROKEN;
    return got ? FLOW_DONE : FLOW_END;
}

enum flow peer_fill(struct peer *peer)
{
    if (peer->tls) {
        enum flow flow = tls_read(peer->tls, &peer->in);
        return flow == FLOW_WAIT ? wait_for(peer, POLLIN) : flow;
    }
    static char bytes[READ_SIZE];
    ssize_t got = read(peer->watch.fd, bytes, sizeof bytes);
    if (got > 0)
        buffer_add(&peer->in, bytes, (size_t)got);
    return after_read(peer, got);
}

static enum flow send_all(struct peer *peer, struct buffer *out)
{
    while (peer->piped || out->length) {
        ssize_t sent = peer->piped ? splice(peer->pipe->ends[0], NULL, peer->watch.fd, NULL,
                                            peer->piped, SPLICE_F_NONBLOCK)
                                   : write(peer->watch.fd, out->data, out->length);
        if (sent <= 0)
            return sent < 0 && errno == EAGAIN ? wait_for(peer, POLLOUT) : FLOW_BROKEN;
        if (peer->piped)
            peer->piped -= (size_t)sent;
        else
            buffer_consume(out, (size_t)sent);
    }
    release_splice_pipe(peer);
    buffer_free(out);
    return FLOW_DONE;
}

enum flow peer_flush(struct peer *peer)
{
    if (!peer->tls)
        return send_all(peer, &peer->out);
    if (!tls_write(peer->tls, peer->out.data, peer->out.length))
        return FLOW_BROKEN;
    buffer_free(&peer->out);
    return send_all(peer, tls_output(peer->tls));
}

enum flow peer_handshake(struct peer *peer)
{
    enum flow flow = tls_handshake(peer->tls);
    if (send_all(peer, tls_output(peer->tls)) == FLOW_BROKEN && flow != FLOW_BROKEN)
        return FLOW_END;
    return flow == FLOW_WAIT ? wait_for(peer, POLLIN) : flow;
}

enum flow peer_finish(struct peer *peer, bool is_whole)
{
    enum flow flow = peer_flush(peer);
    if (flow == FLOW_DONE && peer->tls && is_whole) {
        tls_finish(peer->tls);
        flow = peer_flush(peer);
    }
    return flow == FLOW_DONE && shutdown(peer->watch.fd, SHUT_WR) < 0 ? FLOW_BROKEN : flow;
}

/* Takes up to `most` bytes from one peer for the other, which has nothing pending. */
static enum flow take_some(struct peer *from, struct peer *to, size_t most)
{
    if (!from->in.length && !from->tls && !to->tls && (to->pipe = take_splice_pipe())) {
        ssize_t got =
            splice(from->watch.fd, NULL, to->pipe->ends[1], NULL, most, SPLICE_F_NONBLOCK);
        to->piped = got > 0 ? (size_t)got : 0;
        if (got <= 0)
            release_splice_pipe(to);
        /* splice() does not step over urgent data, and read() does. */
        if (got > 0 || (got < 0 && errno != EAGAIN))
            return after_read(from, got);
    }
    enum flow flow = from->in.length ? FLOW_DONE : peer_fill(from);
    if (flow != FLOW_DONE)
        return flow;
    if (from->in.length > most) {
        buffer_add(&to->out, from->in.data, most);
        buffer_consume(&from->in, most);
    } else {
        to->out = from->in;
        from->in = (struct buffer){0};
    }
    return FLOW_DONE;
}

enum flow peer_pump(struct peer *from, struct peer *to, uint64_t *left)
{
    for (int round = 0;; round++) {
        enum flow flow = peer_flush(to);
        if (flow != FLOW_DONE || *left == 0)
            return flow;
        if (round >= PEER_ROUNDS_PER_TURN && !from->in.length)
            return wait_for(from, POLLIN);
        flow = take_some(from, to, *left < SPLICE_PIPE_SIZE ? (size_t)*left : SPLICE_PIPE_SIZE);
        if (flow != FLOW_DONE)
            return flow;
        if (*left != PEER_UNTIL_END)
            *left -= to->piped + to->out.length;
    }
}
