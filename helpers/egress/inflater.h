/* Undoes gzip or deflate, a piece at a time. */
#pragma once

#include "helpers/egress/byte-queue.h"

#include <zlib.h>

/* It starts zeroed. */
typedef struct {
    z_stream stream;
    bool is_unfinished, may_have_more;
} Inflater;

/* Takes from INPUT until it has put something into OUTPUT, which is empty, or needs more. */
bool inflater_run(Inflater *inflater, ByteQueue *input, ByteQueue *output, GError **error);

/* Fails if the input may not end here. */
bool inflater_finish(const Inflater *inflater, GError **error);
void inflater_clear(Inflater *inflater);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inflater, inflater_clear)
