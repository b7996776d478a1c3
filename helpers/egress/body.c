#include "helpers/egress/body.h"

#include <zlib.h>

enum {
    EITHER_WRAPPER = 32, /* zlib's flag to take a gzip header or its own */
    PIECE_BYTES = 16 * 1024,
    ENVELOPE_BYTES = 5,
    ENVELOPE_COMPRESSED = 1,
};

struct BodyFilter {
    BodyFormat format;
    Masker masker;

    z_stream stream;
    bool is_within_member, may_have_more;

    unsigned envelope_seen; /* how many bytes of the next message's envelope */
    guint32 message_left;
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
    if (filter->stream.state)
        inflateEnd(&filter->stream);
    masker_clear(&filter->masker);
    g_free(filter);
}

static bool follow_envelopes(BodyFilter *filter, const guchar *data, size_t length, GError **error)
{
    for (size_t at = 0; at < length;) {
        if (filter->envelope_seen == 0 && filter->message_left > 0) {
            size_t skipped = MIN(filter->message_left, length - at);

            filter->message_left -= skipped;
            at += skipped;
            continue;
        }
        if (filter->envelope_seen == 0 && (data[at] & ENVELOPE_COMPRESSED))
            return fail(error, ERROR_UNSUPPORTED, "a compressed gRPC message could hide a secret");
        if (filter->envelope_seen > 0)
            filter->message_left = filter->message_left << 8 | data[at];
        filter->envelope_seen = (filter->envelope_seen + 1) % ENVELOPE_BYTES;
        at++;
    }
    return true;
}

static bool mask(BodyFilter *filter, const void *data, size_t length, GError **error)
{
    return (!filter->format.has_envelopes || follow_envelopes(filter, data, length, error)) &&
           masker_write(data, length, &filter->masker, error);
}

static bool mask_piece(BodyFilter *filter, ByteQueue *input, GError **error)
{
    size_t length = MIN(input->length, PIECE_BYTES);
    bool is_masked = mask(filter, byte_queue_data(input), length, error);

    byte_queue_drop(input, length);
    return is_masked;
}

static bool fail_damaged(GError **error)
{
    return fail(error, ERROR_FAILED, "the compressed body is damaged");
}

static bool inflate_piece(BodyFilter *filter, ByteQueue *input, GError **error)
{
    z_stream *stream = &filter->stream;
    unsigned char out[PIECE_BYTES];

    if (!stream->state && inflateInit2(stream, MAX_WBITS + EITHER_WRAPPER) != Z_OK)
        return fail(error, ERROR_FAILED, "cannot start zlib");
    stream->next_in = (unsigned char *)byte_queue_data(input);
    stream->avail_in = input->length;
    stream->next_out = out;
    stream->avail_out = sizeof out;

    int status = inflate(stream, Z_SYNC_FLUSH);
    size_t made = sizeof out - stream->avail_out;
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return fail_damaged(error);
    byte_queue_drop(input, input->length - stream->avail_in);

    /* A gzip file may have several members. */
    filter->is_within_member = status != Z_STREAM_END;
    filter->may_have_more = filter->is_within_member && made == sizeof out;
    if (!filter->is_within_member)
        inflateReset(stream);
    return mask(filter, out, made, error);
}

/* A guest may have to answer a message before the next comes, so no part of one is held back. */
bool body_filter_run(BodyFilter *filter, ByteQueue *input, bool is_whole, ByteQueue *output,
                     GError **error)
{
    filter->masker.context = output;
    while (input->length > 0 || filter->may_have_more) {
        if (output->length > 0)
            return true;
        if (!(filter->format.is_compressed ? inflate_piece : mask_piece)(filter, input, error))
            return false;
    }
    if (is_whole && filter->is_within_member)
        return output->length > 0 || fail_damaged(error);

    bool is_between_messages =
        filter->format.has_envelopes && filter->envelope_seen == 0 && filter->message_left == 0;
    return !(is_whole || is_between_messages) || masker_finish(&filter->masker, error);
}
