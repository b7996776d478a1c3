/* The first bytes that a guest sends: whether they are TLS, and which server they name. */
#pragma once

#include "common/bytes.h"

typedef enum {
    OPENING_FAILED,
    OPENING_TLS,
    OPENING_OTHER,
} Opening;

/* Reads no more than it takes to tell, and appends all that it reads to SEEN. Unless HOST is NULL,
 * TLS that does not name it as its server fails with ERROR_DENIED. */
Opening hello_examine(ByteSource source, void *context, const char *host, GByteArray *seen,
                      GError **error);
