/* Passes on the private certificate authorities that the caller's variables name.
 *
 * Whoever runs a private CA often keeps its key in the same file or directory, and a command that
 * read the key could pose as any site to the host. So nothing is granted. The command gets copies
 * that hold only the PEM blocks of certificates and revocation lists.
 *
 * Only the caller's own environment is obeyed, since a request can set variables too. This runs
 * before --hide, which must be able to remove the copies.
 *
 * References: openssl-env(7), openssl-rehash(1).
 * Tests: tests/certificates.bats. */
#include "plan/certificates.h"

#include "plan/plan_private.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <fcntl.h>
#include <string.h>

#define MAX_FILE_SIZE (4 << 20)
#define MAX_FILES 1000

const char certificate_variables[] =
    "SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS DENO_CERT "
    "NPM_CONFIG_CAFILE npm_config_cafile YARN_HTTPS_CA_FILE_PATH REQUESTS_CA_BUNDLE PIP_CERT "
    "CONDA_SSL_VERIFY HTTPLIB2_CA_CERTS GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_PROXY_SSL_CAINFO "
    "CARGO_HTTP_CAINFO BUNDLE_SSL_CA_CERT COMPOSER_CAFILE HEX_CACERTS_PATH PERL_LWP_SSL_CA_FILE "
    "AWS_CA_BUNDLE CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH "
    "PGSSLROOTCERT";

const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                      "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                      "/etc/ssl/cert.pem", NULL};

static const char *const public_labels[] = {"CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CRL"};

/* The length of the public block that starts at `text`, or 0. Its body has no dash, so a block that
 * is cut short cannot take in a key that follows. */
static size_t public_block_length(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(public_labels); i++) {
        AUTO_FREE char *begin = format_string("-----BEGIN %s-----", public_labels[i]);
        AUTO_FREE char *end = format_string("-----END %s-----", public_labels[i]);
        const char *after = starts_with(text, begin) ? strchr(text + strlen(begin), '-') : NULL;
        if (after && starts_with(after, end))
            return (size_t)(after - text) + strlen(end);
    }
    return 0;
}

/* Returns whether the file had anything public in it. */
static bool copy_file(struct plan *plan, const char *path)
{
    AUTO_BUFFER struct buffer text = {0}, copy = {0};
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || read_all(fd, MAX_FILE_SIZE, &text) < 0)
        return false;
    for (const char *at = buffer_string(&text); (at = strstr(at, "-----BEGIN ")); at++) {
        size_t length = public_block_length(at);
        if (length)
            buffer_printf(&copy, "%.*s\n", (int)length, at);
    }
    if (copy.length)
        mounts_add(plan, MOUNT_TEXT, ORIGIN_SYSTEM, copy.data, path);
    return copy.length;
}

static bool copy_directory(struct plan *plan, const char *path)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, path);
    size_t count = 0;
    for (struct dirent *entry; directory && (entry = next_entry(directory));) {
        AUTO_FREE char *file = path_join(path, entry->d_name);
        if (++count > MAX_FILES)
            return false;
        if (!is_granted(plan, file))
            copy_file(plan, file);
    }
    return directory;
}

bool certificates_has_variable(const char *name)
{
    return is_among(name, certificate_variables);
}

char *certificates_provide(struct plan *plan, const char *name, const char *path)
{
    AUTO_RESOLVED struct resolved place = {0};
    /* What is relative or missing means the same inside. */
    if (path[0] != '/' || resolve_any_path(path, &place) < 0)
        return copy_string(path);
    if (is_granted(plan, place.path))
        return copy_string(is_granted(plan, path) ? path : place.path);
    if (!(S_ISDIR(place.status.st_mode) ? copy_directory : copy_file)(plan, place.path))
        strlist_printf(&plan->warnings,
                       "%s: %s is not passed on, since it is neither a PEM file of up to %d MiB "
                       "nor a directory of up to %d (grant it with --ro)",
                       name, path, MAX_FILE_SIZE >> 20, MAX_FILES);
    else
        strlist_add_once(&plan->copied_paths, place.path);
    return TAKE(place.path);
}

void plan_certificates(struct plan *plan)
{
    const struct policy *policy = &plan->policy;
    if (policy->rootfs || (policy->net != NET_HOST && !policy_may_connect(policy)))
        return;
    AUTO_STRLIST struct strlist names = {0};
    strlist_split(&names, certificate_variables, " ");
    STRLIST_EACH (name, &names) {
        const char *value = strlist_get(&plan->host.environment, name);
        const char *given = strlist_get(&plan->environment, name);
        if (!value || (given && strcmp(given, value) != 0) || strlist_has(&policy->unset_env, name))
            continue;
        AUTO_STRLIST struct strlist paths = {0};
        AUTO_BUFFER struct buffer inside = {0};
        strlist_split(&paths, value, strcmp(name, "SSL_CERT_DIR") == 0 ? ":" : "");
        STRLIST_EACH (path, &paths) {
            AUTO_FREE char *place = plan->choice.backend == BACKEND_NONE
                                        ? copy_string(path)
                                        : certificates_provide(plan, name, path);
            buffer_printf(&inside, "%s%s", inside.length ? ":" : "", place);
        }
        strlist_set(&plan->environment, name, buffer_string(&inside));
    }
}
