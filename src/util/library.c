#include "util/library.h"

#include "http_soname.h" /* written by tools/make/http.mk */

#include <dlfcn.h>
#include <elf.h>
#include <string.h>

/* One ELF note for each library, as https://systemd.io/ELF_DLOPEN_METADATA specifies. The priority
 * is "recommended" because a default run works without any of them. */
#define NOTE_OWNER "FDO"
#define NOTE_TYPE 0x407c0c0a
#define NOTE(name, json)                                                                           \
    __attribute__((used, section(".note.dlopen"), aligned(4))) static const struct {               \
        Elf64_Nhdr header;                                                                         \
        char owner[sizeof NOTE_OWNER], value[sizeof(json)];                                        \
    }(name) = {{sizeof NOTE_OWNER, sizeof(json), NOTE_TYPE}, NOTE_OWNER, json};
#define LIBRARY_NOTE(id, soname, feature, description)                                             \
    NOTE(note_##id, "[{\"soname\":[\"" soname "\"],\"feature\":\"" feature                         \
                    "\",\"description\":\"" description "\",\"priority\":\"recommended\"}]")
LIBRARIES(LIBRARY_NOTE)

#define LIBRARY_SONAME(id, soname, feature, description) [id] = (soname),
static const char *const sonames[] = {LIBRARIES(LIBRARY_SONAME)};

int library_load(enum library library, const char *const *names, void *addresses,
                 struct error *error)
{
    const char *soname = sonames[library];
    void *handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return fail(error, "%s (install the package that provides %s)", dlerror(), soname);
    for (size_t i = 0; names[i]; i++) {
        void *address = dlsym(handle, names[i]);
        if (!address)
            return fail(error, "%s lacks %s (install a newer version)", soname, names[i]);
        memcpy((char *)addresses + i * sizeof address, &address, sizeof address);
    }
    return 0;
}
