/* The run's own certificate authority. */
#pragma once

#include "policy/address.h"
#include "util/buffer.h"

#include <openssl/types.h>

#define SHA1_SIZE 20

int authority_load(struct error *error);
/* Makes the authority, and adds its certificate to `der`. */
int authority_create(struct buffer *der, struct error *error);
/* A certificate for the site, or NULL. The caller frees it, and only borrows the key. */
X509 *authority_issue(const struct destination *site, EVP_PKEY **key);
/* For the checksum of Java's key store. */
bool authority_sha1(const struct buffer *bytes, unsigned char digest[SHA1_SIZE]);
