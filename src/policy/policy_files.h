/* Policy files and the caller's own presets, with all that they extend. */
#pragma once

#include "policy/settings.h"
#include "util/buffer.h"

#define POLICY_MAX_BYTES (1 << 20)
#define POLICY_MAX_FILES 64
#define POLICY_MAX_EXTENDS_DEPTH 16

/* What a command line and its environment give. The strings may be NULL. */
struct policy_sources {
    const char *preset;         /* of --preset */
    const char *default_preset; /* of SBXRUN_PRESET */
    const struct strlist *files;
    const struct settings *flags;
};

/* Fills empty `settings` from the preset, then the files, then the flags. Free them either way. */
int settings_load(struct settings *settings, const struct policy_sources *sources,
                  struct error *error);
/* Reads a file of JSON that a person has saved, in any Unicode encoding and with comments. */
int policy_file_load(const char *path, struct buffer *text, struct error *error);
