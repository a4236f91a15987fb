/* Translates the settings of Anthropic's sandbox-runtime (srt) into a policy. */
#pragma once

#include "json.h"

/* Writes a policy file's JSON to `policy`, and adds a note for each difference. Notes about
 * something that the policy allows and srt does not begin with "wider". A restriction that cannot
 * be read is an error. */
int import_srt(const cJSON *settings, struct buffer *policy, struct strlist *notes,
               struct error *error);
