/* Reads /etc/hosts alone. The C library's look-ups would go on to ask a name server. */
#pragma once

#include "util/strlist.h"

#include <stdint.h>

/* Adds the first few names of an IPv6 or IPv4-mapped address. */
void hosts_file_names(const uint8_t address[16], struct strlist *names);
