/*
 * A body passes through up to three stages, a piece at a time:
 *
 *   Inflater --> GrpcReader --> Masker
 */
#include "helpers/egress/body.h"

#include "helpers/egress/grpc-reader.h"

enum {
    PIECE_BYTES = 16 * 1024,
    ZLIB_STATE_BYTES = 40 * 1024,
};

struct BodyFilter {
    BodyFormat format;
    Inflater inflater;
    GrpcReader messages;
    ByteQueue plain; /* what has passed the first stage */
    Masker masker;
};

BodyFilter *body_filter_new(const Masks *masks, BodyFormat format)
{
    BodyFilter filter = {
        .format = format,
        .masker = {.masks = masks, .sink = byte_queue_write, .keeps_length = format.keeps_length},
    };

    return g_memdup2(&filter, sizeof filter);
}

void body_filter_free(BodyFilter *filter)
{
    inflater_clear(&filter->inflater);
    grpc_reader_clear(&filter->messages);
    byte_queue_clear(&filter->plain);
    masker_clear(&filter->masker);
    g_free(filter);
}

size_t body_filter_size(const BodyFilter *filter)
{
    size_t inflaters = !!filter->inflater.stream.state + !!filter->messages.inflater.stream.state;

    return filter->plain.length + filter->messages.compressed.length + inflaters * ZLIB_STATE_BYTES;
}

static bool refill(BodyFilter *filter, ByteQueue *input, GError **error)
{
    if (filter->plain.length > 0)
        return true;
    if (filter->format.is_compressed)
        return inflater_run(&filter->inflater, input, &filter->plain, error);
    byte_queue_pass(&filter->plain, input, PIECE_BYTES);
    return true;
}

/* PIECE stays empty only if INPUT is used up. */
static bool next_piece(BodyFilter *filter, ByteQueue *input, ByteQueue *piece, GError **error)
{
    for (bool had_input = true; had_input && piece->length == 0;) {
        if (!refill(filter, input, error))
            return false;
        had_input = filter->plain.length > 0;
        if (!filter->format.has_envelopes)
            byte_queue_move(piece, &filter->plain);
        else if (!grpc_reader_run(&filter->messages, &filter->plain, piece, error))
            return false;
    }
    return true;
}

/* A guest may have to answer a message before the next comes, so no part of one is held back. */
static bool await_input(BodyFilter *filter, bool is_whole, GError **error)
{
    bool is_between_messages = grpc_reader_is_between_messages(&filter->messages);

    if (is_whole && !is_between_messages)
        return fail(error, ERROR_FAILED, "it ends within a message");
    if (is_whole && !inflater_finish(&filter->inflater, error))
        return false;
    return !(is_whole || (filter->format.has_envelopes && is_between_messages)) ||
           masker_finish(&filter->masker, error);
}

bool body_filter_run(BodyFilter *filter, ByteQueue *input, bool is_whole, ByteQueue *output,
                     GError **error)
{
    filter->masker.context = output;
    while (output->length == 0) {
        g_auto(ByteQueue) piece = {0};

        if (!next_piece(filter, input, &piece, error))
            return false;
        if (piece.length == 0)
            return await_input(filter, is_whole, error);
        if (!masker_write(byte_queue_data(&piece), piece.length, &filter->masker, error))
            return false;
    }
    return true;
}
