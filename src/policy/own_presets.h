/* Where the caller's own presets are: NAME.json in sbxrun/presets under the XDG config directory.
 */
#pragma once

#include "util/strlist.h"

#define OWN_PRESET_SUFFIX ".json"
#define OWN_PRESETS_MAX 1024

/* Adds the directory in use, and then the usual one if XDG_CONFIG_HOME, `config_home`, has moved
 * it. Both arguments may be NULL. */
void own_presets_directories(struct strlist *directories, const char *config_home,
                             const char *home);
/* The directory that this process uses, or NULL if it has no home. */
char *own_presets_directory(void);
char *own_preset_path(const char *directory, const char *name);
/* What SBXRUN_PRESET names, or NULL. */
const char *default_preset_name(void);
/* Letters, digits, '_', '-' and '.', with a letter or digit first and no ".json" last. */
bool own_preset_name_is_valid(const char *name);
/* Adds the names of the presets in `directory`, sorted. A missing directory has none. */
int own_presets_list(const char *directory, struct strlist *names, struct error *error);
/* Adds the real path of `directory`, of each symlink on the way to it or in it, and of what those
 * lead to. Whoever can change one of these can change a preset. Returns -1 with errno. */
int own_presets_sources(const char *directory, struct strlist *paths);
