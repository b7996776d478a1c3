/* The first bytes that a guest sends: whether they are TLS, and which server they name. */
#pragma once

#include "common/bytes.h"

typedef enum {
    FIRST_BYTES_FAILED,
    FIRST_BYTES_TLS,
    FIRST_BYTES_OTHER,
} FirstBytes;

/* Reads no more than it takes to tell, and appends all that it reads to SEEN. Unless HOST is NULL,
 * TLS that does not name it as its server fails with ERROR_DENIED. */
FirstBytes hello_examine(ByteSource source, void *context, const char *host, GByteArray *seen,
                         GError **error);
