/* To read a request, the proxy has to pose as its server, with a certificate that the client
 * trusts. Whoever had the key behind such certificates could pose as any site to all who trust it.
 * So each sandbox gets a new key, which is made after the proxy has been sealed and is never
 * written anywhere, and only that sandbox's commands are told to trust it.
 *
 * References: RFC 5280, CWE-321.
 * Tests: tests/credentials.bats */
#include "proxy/authority.h"

#include "util/library.h"
#include "util/memory.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/random.h>

#define DAY (24L * 60 * 60)
/* A named sandbox can stay up for long. */
#define AUTHORITY_DAYS 3650
#define SITE_DAYS 90

// clang-format off
#define SYMBOLS(X) \
    X(EVP_PKEY_Q_keygen) X(EVP_sha256) X(EVP_sha1) X(EVP_Digest) X(X509_new) X(X509_free) \
    X(X509_set_version) X(X509_get_serialNumber) X(ASN1_INTEGER_set_uint64) X(X509_gmtime_adj) \
    X(X509_getm_notBefore) X(X509_getm_notAfter) X(X509_get_subject_name) X(X509_set_issuer_name) \
    X(X509_NAME_add_entry_by_txt) X(X509_set_pubkey) X(X509V3_set_ctx) X(X509V3_EXT_conf_nid) \
    X(X509_add_ext) X(X509_EXTENSION_free) X(X509_sign) X(i2d_X509) X(ERR_get_error) \
    X(ERR_reason_error_string)
// clang-format on
LAZY_LIBRARY(lib, LIBRARY_CRYPTO, SYMBOLS)

struct extension {
    int id;
    const char *value;
};

static X509 *authority;
static EVP_PKEY *authority_key, *site_key;

int authority_load(struct error *error)
{
    return lib_load(error);
}

static bool add_extension(X509 *certificate, X509 *issuer, struct extension wanted)
{
    X509V3_CTX context = {0};
    lib.X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = lib.X509V3_EXT_conf_nid(NULL, &context, wanted.id, wanted.value);
    bool is_added = extension && lib.X509_add_ext(certificate, extension, -1);
    lib.X509_EXTENSION_free(extension);
    return is_added;
}

/* The serial number is part of the name, so that a sandbox in a sandbox has another name. */
static bool set_fields(X509 *certificate, X509 *issuer, const char *name, EVP_PKEY *key, long days)
{
    uint64_t serial;
    if (getrandom(&serial, sizeof serial, 0) != sizeof serial)
        return false;
    AUTO_FREE char *unique = format_string("%s %016" PRIx64, name, serial);
    return lib.X509_set_version(certificate, X509_VERSION_3) &&
           lib.ASN1_INTEGER_set_uint64(lib.X509_get_serialNumber(certificate), serial | 1) &&
           lib.X509_gmtime_adj(lib.X509_getm_notBefore(certificate), -DAY) &&
           lib.X509_gmtime_adj(lib.X509_getm_notAfter(certificate), days * DAY) &&
           lib.X509_NAME_add_entry_by_txt(lib.X509_get_subject_name(certificate), "CN",
                                          MBSTRING_ASC, (unsigned char *)unique, -1, -1, 0) &&
           lib.X509_set_issuer_name(certificate, lib.X509_get_subject_name(issuer)) &&
           lib.X509_set_pubkey(certificate, key);
}

/* `extensions` ends with a NULL value. The first certificate is the authority's own. */
static X509 *sign(const char *name, EVP_PKEY *key, long days, const struct extension *extensions)
{
    X509 *certificate = key ? lib.X509_new() : NULL, *issuer = authority ?: certificate;
    bool is_whole = certificate && set_fields(certificate, issuer, name, key, days);
    for (; is_whole && extensions->value; extensions++)
        is_whole = add_extension(certificate, issuer, *extensions);
    if (is_whole && lib.X509_sign(certificate, authority_key, lib.EVP_sha256()) > 0)
        return certificate;
    lib.X509_free(certificate);
    return NULL;
}

static EVP_PKEY *new_key(void)
{
    return lib.EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

int authority_create(struct buffer *der, struct error *error)
{
    /* Strict verifiers, such as Python's from 3.13 on, want each of these. */
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    authority_key = new_key();
    authority = sign("sbxrun sandbox CA", authority_key, AUTHORITY_DAYS, extensions);
    int length = authority ? lib.i2d_X509(authority, NULL) : -1;
    unsigned char *end = length > 0 ? (unsigned char *)buffer_reserve(der, (size_t)length) : NULL;
    if (!end || lib.i2d_X509(authority, &end) != length)
        return fail(error, "OpenSSL cannot make a certificate authority: %s",
                    lib.ERR_reason_error_string(lib.ERR_get_error()) ?: "no reason given");
    buffer_resize(der, der->length + (size_t)length);
    return 0;
}

X509 *authority_issue(const struct destination *site, EVP_PKEY **key)
{
    /* A host's name has no comma, so it cannot add to the list. */
    AUTO_FREE char *name = site->name[0]
                               ? format_string("DNS:%s", site->name)
                               : format_string("IP:%s", address_format(&site->address).text);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, name},
        {0},
    };
    *key = site_key = site_key ?: new_key();
    return authority ? sign("sbxrun proxy", site_key, SITE_DAYS, extensions) : NULL;
}

bool authority_sha1(const struct buffer *bytes, unsigned char digest[SHA1_SIZE])
{
    return lib.EVP_Digest(bytes->data, bytes->length, digest, NULL, lib.EVP_sha1(), NULL);
}
