/* TLS for the proxy. Whoever sits between the proxy and a server could pose as that server, and
 * would be handed a credential or the login for an upstream proxy. So a server's chain is always
 * verified against the caller's roots, and its certificate against the name that the rules were
 * checked for. There is no switch to turn that off, and no session is resumed.
 *
 * References: CWE-295, RFC 9525, SSL_set1_host(3ssl).
 * Tests: tests/credentials.bats, tests/network.bats */
#include "proxy/tls.h"

#include "proxy/authority.h"
#include "util/library.h"
#include "util/memory.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

#define RECORD_SIZE 16384
#define READ_SIZE (8 * (size_t)RECORD_SIZE)
/* A peer that provokes alerts and never reads them must not fill the memory. */
#define MAX_OUTPUT (1 << 20)

// clang-format off
#define SYMBOLS(X) \
    X(OPENSSL_init_ssl) X(OPENSSL_sk_num) X(OPENSSL_sk_value) X(ERR_clear_error) \
    X(ERR_peek_error) X(ERR_reason_error_string) X(BIO_meth_new) X(BIO_meth_set_read) \
    X(BIO_meth_set_write) X(BIO_meth_set_ctrl) X(BIO_new) X(BIO_set_data) X(BIO_get_data) \
    X(BIO_set_flags) X(BIO_clear_flags) X(TLS_method) X(SSL_CTX_new) X(SSL_CTX_ctrl) \
    X(SSL_CTX_set_options) X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_default_read_buffer_len) \
    X(SSL_CTX_set_verify) X(SSL_CTX_set_cert_verify_callback) X(SSL_CTX_set_cert_cb) \
    X(SSL_CTX_set_alpn_select_cb) X(SSL_CTX_set_ciphersuites) X(SSL_select_next_proto) X(SSL_new) \
    X(SSL_free) X(SSL_ctrl) X(SSL_set_bio) X(SSL_get_rbio) X(SSL_set_connect_state) \
    X(SSL_set_accept_state) X(SSL_get0_param) X(SSL_get_servername) X(SSL_use_certificate) \
    X(SSL_use_PrivateKey) X(SSL_do_handshake) X(SSL_read) X(SSL_write) X(SSL_shutdown) \
    X(SSL_get_error) X(SSL_get_verify_result) X(X509_VERIFY_PARAM_set1_host) \
    X(X509_VERIFY_PARAM_set1_ip_asc) X(X509_VERIFY_PARAM_set_hostflags) X(X509_verify_cert) \
    X(X509_verify_cert_error_string) X(X509_STORE_CTX_get0_store) X(X509_STORE_CTX_get0_untrusted) \
    X(X509_STORE_add_cert) X(X509_get_issuer_name) X(X509_NAME_get0_der) X(d2i_X509) X(X509_free)
// clang-format on
LAZY_LIBRARY(lib, LIBRARY_SSL, SYMBOLS)

struct tls {
    SSL *ssl;
    struct tls *outer;
    int fd;
    struct buffer early, output;
    enum flow input; /* what the last read came to; an end or a break is final */
    bool was_cut_off, is_finished;
    const char *problem;
    const struct destination *(*choose_site)(void *owner, const char *name);
    void *owner;
};

static const struct roots *roots;
static bool *is_root_parsed;

int tls_load(const struct roots *trusted, struct error *error)
{
    if (authority_load(error) < 0 || lib_load(error) < 0)
        return -1;
    if (!lib.OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL))
        return fail(error, "OpenSSL does not start (check its openssl.cnf)");
    roots = trusted;
    is_root_parsed = allocate(roots->count + 1);
    return 0;
}

/* Turns the result of one of OpenSSL's transfers into a flow. */
static enum flow outcome(struct tls *tls, int result)
{
    int code = result > 0 ? SSL_ERROR_NONE : lib.SSL_get_error(tls->ssl, result);
    if (code == SSL_ERROR_NONE || code == SSL_ERROR_WANT_READ)
        return code ? FLOW_WAIT : FLOW_DONE;
    long verdict = lib.SSL_get_verify_result(tls->ssl);
    tls->problem = verdict != X509_V_OK ? lib.X509_verify_cert_error_string(verdict)
                                        : lib.ERR_reason_error_string(lib.ERR_peek_error());
    lib.ERR_clear_error();
    return code == SSL_ERROR_ZERO_RETURN || tls->was_cut_off ? FLOW_END : FLOW_BROKEN;
}

/* The transport beneath a connection: its socket, or the connection that it lies within. */

static int read_outer(struct tls *outer, char *bytes, int size)
{
    int got = lib.SSL_read(outer->ssl, bytes, size);
    enum flow flow = outcome(outer, got);
    errno = flow == FLOW_WAIT ? EAGAIN : EIO;
    return flow == FLOW_DONE ? got : flow == FLOW_END ? 0 : -1;
}

static int transport_read(BIO *bio, char *bytes, int size)
{
    struct tls *tls = lib.BIO_get_data(bio);
    lib.BIO_clear_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    if (tls->early.length) {
        size_t length = tls->early.length < (size_t)size ? tls->early.length : (size_t)size;
        memcpy(bytes, tls->early.data, length);
        buffer_consume(&tls->early, length);
        return (int)length;
    }
    int got =
        tls->outer ? read_outer(tls->outer, bytes, size) : (int)read(tls->fd, bytes, (size_t)size);
    if (got < 0 && errno == EAGAIN)
        lib.BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    tls->was_cut_off = got == 0;
    return got;
}

static int transport_write(BIO *bio, const char *bytes, int size)
{
    struct tls *tls = lib.BIO_get_data(bio);
    if (tls->outer)
        return tls_write(tls->outer, bytes, (size_t)size) ? size : -1;
    if (tls->output.length > MAX_OUTPUT)
        return -1;
    buffer_add(&tls->output, bytes, (size_t)size);
    return size;
}

static long transport_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO *new_transport(struct tls *tls)
{
    static BIO_METHOD *method;
    if (!method && (method = lib.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "sbxrun"))) {
        lib.BIO_meth_set_read(method, transport_read);
        lib.BIO_meth_set_write(method, transport_write);
        lib.BIO_meth_set_ctrl(method, transport_control);
    }
    BIO *bio = method ? lib.BIO_new(method) : NULL;
    if (bio)
        lib.BIO_set_data(bio, tls);
    return bio;
}

/* OpenSSL takes tens of milliseconds to parse a system's roots, so the store gets only those in
 * which the issuer's name occurs. A CA has to encode its name the same way in every certificate
 * (RFC 5280, section 4.1.2.6). */
static void add_issuers(X509_STORE *store, const X509 *certificate)
{
    const unsigned char *name;
    size_t length;
    if (!lib.X509_NAME_get0_der(lib.X509_get_issuer_name(certificate), &name, &length))
        return;
    for (size_t i = 0; i < roots->count; i++) {
        const struct buffer *der = &roots->certificates[i];
        if (is_root_parsed[i] || !memmem(der->data, der->length, name, length))
            continue;
        is_root_parsed[i] = true;
        const unsigned char *bytes = (const unsigned char *)der->data;
        X509 *root = lib.d2i_X509(NULL, &bytes, (long)der->length);
        if (root && lib.X509_STORE_add_cert(store, root))
            add_issuers(store, root);
        lib.X509_free(root);
    }
}

static int verify_chain(X509_STORE_CTX *verification, void *unused)
{
    (void)unused;
    const OPENSSL_STACK *chain = (void *)lib.X509_STORE_CTX_get0_untrusted(verification);
    for (int i = 0; i < lib.OPENSSL_sk_num(chain); i++)
        add_issuers(lib.X509_STORE_CTX_get0_store(verification), lib.OPENSSL_sk_value(chain, i));
    lib.ERR_clear_error();
    return lib.X509_verify_cert(verification) > 0;
}

static int present_certificate(SSL *ssl, void *unused)
{
    (void)unused;
    const struct tls *tls = lib.BIO_get_data(lib.SSL_get_rbio(ssl));
    const struct destination *site =
        tls->choose_site(tls->owner, lib.SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name));
    EVP_PKEY *key;
    X509 *certificate = site ? authority_issue(site, &key) : NULL;
    bool is_set = certificate && lib.SSL_use_certificate(ssl, certificate) &&
                  lib.SSL_use_PrivateKey(ssl, key);
    lib.X509_free(certificate);
    return is_set;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
    (void)ssl, (void)unused;
    static const unsigned char served[] = "\x08http/1.1\x08http/1.0";
    return lib.SSL_select_next_proto((unsigned char **)chosen, chosen_length, served,
                                     sizeof served - 1, offered,
                                     offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *new_context(bool is_server)
{
    SSL_CTX *context = lib.SSL_CTX_new(lib.TLS_method());
    if (!context)
        return NULL;
    if (lib.SSL_CTX_ctrl(context, SSL_CTRL_GET_MIN_PROTO_VERSION, 0, NULL) < TLS1_2_VERSION)
        lib.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    lib.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    lib.SSL_CTX_ctrl(context, SSL_CTRL_SET_READ_AHEAD, 1, NULL);
    lib.SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, NULL);
    lib.SSL_CTX_set_default_read_buffer_len(context, READ_SIZE);
    lib.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                         SSL_OP_CIPHER_SERVER_PREFERENCE);
    if (is_server) {
        lib.SSL_CTX_set_num_tickets(context, 0);
        /* These bytes stay on this machine, so the fastest cipher comes first. */
        lib.SSL_CTX_set_ciphersuites(context, TLS1_3_RFC_AES_128_GCM_SHA256
                                     ":" TLS1_3_RFC_AES_256_GCM_SHA384
                                     ":" TLS1_3_RFC_CHACHA20_POLY1305_SHA256);
        lib.SSL_CTX_set_cert_cb(context, present_certificate, NULL);
        lib.SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    } else {
        lib.SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        lib.SSL_CTX_set_cert_verify_callback(context, verify_chain, NULL);
    }
    return context;
}

static struct tls *tls_create(struct tls *outer, int fd, struct buffer *early, bool is_server)
{
    static SSL_CTX *contexts[2];
    struct tls *tls = allocate(sizeof *tls);
    *tls = (struct tls){.outer = outer, .fd = fd, .early = *early};
    *early = (struct buffer){0};
    contexts[is_server] = contexts[is_server] ?: new_context(is_server);
    tls->ssl = contexts[is_server] ? lib.SSL_new(contexts[is_server]) : NULL;
    BIO *transport = tls->ssl ? new_transport(tls) : NULL;
    if (transport) {
        lib.SSL_set_bio(tls->ssl, transport, transport);
        (is_server ? lib.SSL_set_accept_state : lib.SSL_set_connect_state)(tls->ssl);
    }
    tls->input = transport ? FLOW_DONE : FLOW_BROKEN;
    return tls;
}

static bool expect_server(SSL *ssl, const struct destination *server)
{
    X509_VERIFY_PARAM *expected = lib.SSL_get0_param(ssl);
    if (!server->name[0])
        return lib.X509_VERIFY_PARAM_set1_ip_asc(expected, address_format(&server->address).text);
    lib.X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return lib.X509_VERIFY_PARAM_set1_host(expected, server->name, 0) &&
           lib.SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                        (char *)server->name);
}

struct tls *tls_connect(struct tls *outer, int fd, struct buffer *early,
                        const struct destination *server)
{
    struct tls *tls = tls_create(outer, fd, early, false);
    if (tls->input != FLOW_BROKEN && !expect_server(tls->ssl, server))
        tls->input = FLOW_BROKEN;
    return tls;
}

struct tls *tls_accept(int fd, struct buffer *early,
                       const struct destination *(*choose_site)(void *owner, const char *name),
                       void *owner)
{
    struct tls *tls = tls_create(NULL, fd, early, true);
    tls->choose_site = choose_site;
    tls->owner = owner;
    return tls;
}

void tls_free(struct tls *tls)
{
    while (tls) {
        AUTO_FREE struct tls *inner = tls;
        tls = inner->outer;
        lib.SSL_free(inner->ssl);
        buffer_free(&inner->early);
        buffer_free(&inner->output);
    }
}

enum flow tls_handshake(struct tls *tls)
{
    if (tls->input != FLOW_BROKEN)
        tls->input = outcome(tls, lib.SSL_do_handshake(tls->ssl));
    return tls->input;
}

enum flow tls_read(struct tls *tls, struct buffer *in)
{
    size_t before = in->length;
    if (tls->input == FLOW_WAIT)
        tls->input = FLOW_DONE;
    while (tls->input == FLOW_DONE && in->length - before < READ_SIZE) {
        int got = lib.SSL_read(tls->ssl, buffer_reserve(in, RECORD_SIZE), RECORD_SIZE);
        tls->input = outcome(tls, got);
        buffer_resize(in, in->length + (got > 0 ? (size_t)got : 0));
    }
    return in->length > before ? FLOW_DONE : tls->input;
}

bool tls_write(struct tls *tls, const char *bytes, size_t length)
{
    return !length || outcome(tls, lib.SSL_write(tls->ssl, bytes, (int)length)) == FLOW_DONE;
}

void tls_finish(struct tls *tls)
{
    if (!tls->is_finished && tls->input != FLOW_BROKEN && lib.SSL_shutdown(tls->ssl) < 0)
        lib.ERR_clear_error();
    tls->is_finished = true;
}

struct buffer *tls_output(struct tls *tls)
{
    while (tls->outer)
        tls = tls->outer;
    return &tls->output;
}

bool tls_may_have_input(const struct tls *tls)
{
    return tls->input != FLOW_WAIT;
}

bool tls_was_cut_off(const struct tls *tls)
{
    return tls->was_cut_off;
}

const char *tls_problem(const struct tls *tls)
{
    return tls->was_cut_off || !tls->problem ? "the connection was closed" : tls->problem;
}
