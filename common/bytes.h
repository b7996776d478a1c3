/* Callbacks that write and read a stream of bytes. */
#pragma once

#include "common/errors.h"

typedef bool (*ByteSink)(const void *data, size_t length, void *context, GError **error);

/* Points DATA at the next bytes, valid until the next call. Returns their count, 0 at the end, or
 * -1. */
typedef gssize (*ByteSource)(const void **data, void *context, GError **error);
