/* One end of a TLS connection, through OpenSSL. It reads its socket without blocking. What it has
 * to send collects in tls_output(), for its owner to write. */
#pragma once

#include "policy/address.h"
#include "proxy/flow.h"
#include "proxy/roots.h"

struct tls;

/* Borrows `roots`. It needs files, so it comes before the proxy is sealed. */
int tls_load(const struct roots *roots, struct error *error);

/* These take the bytes in `early`, which were read from `fd` already. A connection can lie within
 * another, `outer`, which it then owns. A failure shows in the handshake. */
struct tls *tls_connect(struct tls *outer, int fd, struct buffer *early,
                        const struct destination *server);
/* `choose_site` gets the name that the client asks for, or NULL. It returns the host to pose as, or
 * NULL to refuse. */
struct tls *tls_accept(int fd, struct buffer *early,
                       const struct destination *(*choose_site)(void *owner, const char *name),
                       void *owner);
void tls_free(struct tls *tls);

/* FLOW_WAIT always means a wait for input. */
enum flow tls_handshake(struct tls *tls);
enum flow tls_read(struct tls *tls, struct buffer *in);
bool tls_write(struct tls *tls, const char *bytes, size_t length);
/* Says that nothing more will be written, and that nothing is missing. */
void tls_finish(struct tls *tls);
struct buffer *tls_output(struct tls *tls);

/* Whether there may be input that poll() does not know of. */
bool tls_may_have_input(const struct tls *tls);
/* Whether the socket closed with no notice from the other end, so that data may be missing. */
bool tls_was_cut_off(const struct tls *tls);
/* Why it broke. */
const char *tls_problem(const struct tls *tls);
