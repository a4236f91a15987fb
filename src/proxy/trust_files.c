#include "proxy/trust_files.h"

#include "proxy/authority.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <string.h>

#define PEM_LINE_BYTES 48

static void add_pem(struct buffer *out, const struct buffer *der)
{
    buffer_add_string(out, "-----BEGIN CERTIFICATE-----\n");
    for (size_t at = 0; at < der->length; at += PEM_LINE_BYTES) {
        size_t left = der->length - at;
        text_add_base64(out, der->data + at, left < PEM_LINE_BYTES ? left : PEM_LINE_BYTES);
        buffer_add_char(out, '\n');
    }
    buffer_add_string(out, "-----END CERTIFICATE-----\n");
}

/* Java's own key store format, JKS, which every version of it reads. OpenJDK describes it in
 * sun/security/provider/JavaKeyStore.java. */

#define JKS_MAGIC 0xfeedfeed
enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2 };

static void add_number(struct buffer *out, size_t number)
{
    buffer_add(out, &(uint32_t){htonl((uint32_t)number)}, sizeof(uint32_t));
}

static void add_short_text(struct buffer *out, const char *text)
{
    buffer_add(out, &(uint16_t){htons((uint16_t)strlen(text))}, sizeof(uint16_t));
    buffer_add_string(out, text);
}

static void add_java_entry(struct buffer *out, size_t number, const struct buffer *der)
{
    AUTO_FREE char *alias = format_string("%zu", number);
    add_number(out, JKS_TRUSTED_CERTIFICATE);
    add_short_text(out, alias);
    buffer_add(out, &(uint64_t){0}, sizeof(uint64_t)); /* the time at which it was added */
    add_short_text(out, "X.509");
    add_number(out, der->length);
    buffer_add(out, der->data, der->length);
}

static bool add_java_store(struct buffer *out, const struct roots *roots, const struct buffer *own)
{
    /* The checksum starts with Java's customary password in UTF-16, and a fixed phrase. */
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    unsigned char digest[SHA1_SIZE];
    buffer_add(out, salt, sizeof salt - 1);
    add_number(out, JKS_MAGIC);
    add_number(out, JKS_VERSION);
    add_number(out, roots->count + 1);
    for (size_t i = 0; i <= roots->count; i++)
        add_java_entry(out, i, i < roots->count ? &roots->certificates[i] : own);
    if (!authority_sha1(out, digest))
        return false;
    buffer_consume(out, sizeof salt - 1);
    buffer_add(out, digest, sizeof digest);
    return true;
}

int trust_files_write(const int *fds, const struct roots *roots, struct error *error)
{
    AUTO_BUFFER struct buffer own = {0}, bundle = {0}, extras = {0}, java = {0};
    if (authority_create(&own, error) < 0)
        return -1;
    if (!add_java_store(&java, roots, &own))
        return fail(error, "OpenSSL has no SHA-1, which Java's key store needs");
    for (size_t i = 0; i < roots->count; i++)
        add_pem(i < roots->system_count ? &bundle : &extras, &roots->certificates[i]);
    add_pem(&extras, &own);
    buffer_add(&bundle, extras.data, extras.length);
    const struct buffer *contents[TRUST_FILE_COUNT] = {[TRUST_BUNDLE] = &bundle,
                                                       [TRUST_EXTRAS] = &extras,
                                                       [TRUST_JAVA_STORE] = &java,
                                                       [TRUST_SYSTEM_BUNDLE] = &bundle};
    for (size_t i = 0; i < TRUST_FILE_COUNT; i++)
        if (fds[i] >= 0 && write_all(fds[i], contents[i]->data, contents[i]->length) < 0) {
            fail_errno(error, "cannot write the sandbox's certificates");
            return fail_hint(error, "they need 1M of --tmp-size");
        }
    return 0;
}
