/* A ByteSource that hands out its data STEP bytes at a time, and a ByteSink into a GString. */
#pragma once

#include "common/bytes.h"

typedef struct {
    const void *data;
    size_t left, step;
} Pieces;

static inline gssize pieces_next(const void **data, void *context, GError **error G_GNUC_UNUSED)
{
    Pieces *pieces = context;
    size_t length = MIN(pieces->step, pieces->left);

    *data = pieces->data;
    pieces->data = (const char *)pieces->data + length;
    pieces->left -= length;
    return length;
}

static inline bool pieces_collect(const void *data, size_t length, void *string,
                                  GError **error G_GNUC_UNUSED)
{
    g_string_append_len(string, data, length);
    return true;
}
