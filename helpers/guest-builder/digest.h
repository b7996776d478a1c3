/* SHA-256, in hexadecimal. */
#pragma once

#include "proto/oci.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>

static inline void digest_finish(struct sha256_ctx *hash, char hex[OCI_HEX_LENGTH + 1])
{
    uint8_t bytes[SHA256_DIGEST_SIZE];

    sha256_digest(hash, sizeof bytes, bytes);
    base16_encode_update(hex, sizeof bytes, bytes);
    hex[OCI_HEX_LENGTH] = '\0';
}
