/* Bytes in memory as a ByteSource, for unit tests and fuzz targets. */
#pragma once

#include "common/bytes.h"

#include <stdint.h>

typedef struct {
    const uint8_t *data;
    size_t left, step;
} Pieces;

static inline gssize next_piece(const void **data, void *context, G_GNUC_UNUSED GError **error)
{
    Pieces *pieces = context;
    size_t length = MIN(pieces->step, pieces->left);

    *data = pieces->data;
    pieces->data += length;
    pieces->left -= length;
    return length;
}
