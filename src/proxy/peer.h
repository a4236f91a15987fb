/* One end of a relayed connection. Nothing here blocks: a call that cannot go on asks the watch for
 * the event it needs, so the owner clears `watch.events`, tries everything again, and waits. */
#pragma once

#include "proxy/tls.h"
#include "util/buffer.h"
#include "util/loop.h"

#define PEER_UNTIL_END UINT64_MAX
/* After this many transfers, the other connections get their turn. */
#define PEER_ROUNDS_PER_TURN 8

/* All zeroes is closed. */
struct peer {
    struct watch watch;
    struct buffer in, out;
    struct splice_pipe *pipe; /* held while it has bytes on their way to this peer */
    size_t piped;
    struct tls *tls; /* owned; if it is set, `in` and `out` hold what goes on inside it */
};

void peer_open(struct peer *peer, struct loop *loop, int fd,
               void (*ready)(void *owner, short events), void *owner);
/* A peer that has closed looks like one that has only finished sending. Probes tell them apart:
 * once the kernel has forgotten a closed socket, they are answered with a reset. */
void peer_enable_keepalive(struct peer *peer);
bool peer_is_open(const struct peer *peer);
/* Whether it is open, and has neither sent unread bytes nor hung up. */
bool peer_is_idle(struct peer *peer);
/* Whether it waits for input that has left the socket already, so that no event will come. */
bool peer_has_hidden_input(const struct peer *peer);
/* Makes the close a reset, so that the peer cannot take a broken stream for a whole one. */
void peer_abort(struct peer *peer);
void peer_close(struct peer *peer);

/* Reads some more into `in`. */
enum flow peer_fill(struct peer *peer);
/* Sends all that is on its way to the peer. */
enum flow peer_flush(struct peer *peer);
/* Goes on with the handshake of `tls`. */
enum flow peer_handshake(struct peer *peer);
/* Sends the rest, and then the end of the stream. In TLS only a whole stream gets a proper end. */
enum flow peer_finish(struct peer *peer, bool is_whole);
/* Whether its TLS ended in a way that may have lost data. */
bool peer_was_cut_off(const struct peer *peer);
/* Passes on `*left` bytes, counting them down, without copying them where it can. Unless it waits
 * or breaks, all that was read has been sent. */
enum flow peer_pump(struct peer *from, struct peer *to, uint64_t *left);
