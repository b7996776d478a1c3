/* The first bytes that a guest sends: whether they are TLS, which server they name, and
 * whether they offer HTTP. */
#pragma once

#include "common/bytes.h"
#include "helpers/egress/alpn.h"

typedef enum {
    FIRST_BYTES_FAILED,
    FIRST_BYTES_TLS,
    FIRST_BYTES_OTHER,
} FirstBytes;

/* Reads no more than it takes to tell. Unless HOST is NULL, TLS that does not name it as its server
 * fails with ERROR_DENIED. */
FirstBytes hello_examine(ByteSource source, void *context, const char *host, HttpVersions *offered,
                         GError **error);
