/* Masks a reply's body. It works on demand, so that a compressed body never swells in memory. */
#pragma once

#include "helpers/egress/byte-queue.h"
#include "helpers/egress/mask.h"

typedef struct {
    bool is_compressed; /* with gzip or deflate, which is undone */
    bool keeps_length;  /* since it is binary, and has lengths within it */
    bool has_envelopes; /* gRPC's: each message follows a byte of flags and its length */
} BodyFormat;

typedef struct BodyFilter BodyFilter;

BodyFilter *body_filter_new(const Masks *masks, BodyFormat format);
void body_filter_free(BodyFilter *filter);

/* How many bytes it holds. */
size_t body_filter_size(const BodyFilter *filter);

/* Takes from INPUT until it has put something into OUTPUT, which is empty, or needs more. With
 * IS_WHOLE, an OUTPUT that stays empty means that the body has ended. */
bool body_filter_run(BodyFilter *filter, ByteQueue *input, bool is_whole, ByteQueue *output,
                     GError **error);
