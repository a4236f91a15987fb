#include "proxy/roots.h"

#include "plan/certificates.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/strlist.h"
#include "util/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_SIZE (4 << 20)
#define MAX_FILES 1000
#define BEGIN "-----BEGIN CERTIFICATE-----"

static bool has_certificate(const struct roots *roots, const struct buffer *der)
{
    for (size_t i = 0; i < roots->count; i++)
        if (roots->certificates[i].length == der->length &&
            memcmp(roots->certificates[i].data, der->data, der->length) == 0)
            return true;
    return false;
}

void roots_add_pem(struct roots *roots, const char *text)
{
    while ((text = strstr(text, BEGIN))) {
        text += strlen(BEGIN);
        size_t length = strcspn(text, "-");
        struct buffer der = {0};
        if (!starts_with(text + length, "-----END CERTIFICATE-----") ||
            !text_decode_base64(&der, text, length) || !der.length ||
            has_certificate(roots, &der)) {
            buffer_free(&der);
            continue;
        }
        roots->certificates = reallocate(roots->certificates, roots->count + 1, sizeof der);
        roots->certificates[roots->count++] = der;
    }
}

static void add_file(struct roots *roots, int directory, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    if (fstatat(directory, path, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return;
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && read_all(fd, MAX_FILE_SIZE, &text) == 0)
        roots_add_pem(roots, buffer_string(&text));
}

static void add_path(struct roots *roots, const char *path)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, path);
    if (!directory)
        add_file(roots, AT_FDCWD, path);
    size_t count = 0;
    for (struct dirent *entry; directory && count++ < MAX_FILES && (entry = next_entry(directory));)
        add_file(roots, dirfd(directory), entry->d_name);
}

void roots_read(struct roots *roots)
{
    for (const char *const *path = system_bundles; *path && !roots->count; path++)
        add_file(roots, AT_FDCWD, *path);
    roots->system_count = roots->count;
    AUTO_STRLIST struct strlist names = {0}, paths = {0};
    strlist_split(&names, certificate_variables, " ");
    STRLIST_EACH (name, &names)
        strlist_split(&paths, getenv(name) ?: "", strcmp(name, "SSL_CERT_DIR") == 0 ? ":" : "");
    strlist_sort(&paths);
    for (size_t i = 0; i < paths.count; i++)
        if (i == 0 || strcmp(paths.items[i], paths.items[i - 1]) != 0)
            add_path(roots, paths.items[i]);
}

void roots_free(struct roots *roots)
{
    for (size_t i = 0; i < roots->count; i++)
        buffer_free(&roots->certificates[i]);
    free(roots->certificates);
    *roots = (struct roots){0};
}
