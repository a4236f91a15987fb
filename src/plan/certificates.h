/* Where TLS clients look for the certificate authorities that they trust. */
#pragma once

/* Separated by spaces. Each names a file or a directory. */
extern const char certificate_variables[];
/* Where distributions keep the system's bundle. NULL ends the list. */
extern const char *const system_bundles[];
