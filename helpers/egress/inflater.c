#include "helpers/egress/inflater.h"

enum {
    EITHER_WRAPPER = 32, /* zlib's flag to take a gzip header or its own */
    INFLATED_BYTES = 16 * 1024,
};

static bool fail_damaged(GError **error)
{
    return fail(error, ERROR_FAILED, "what is compressed in it is not whole gzip or deflate");
}

static bool inflate_piece(Inflater *inflater, ByteQueue *input, ByteQueue *output, GError **error)
{
    z_stream *stream = &inflater->stream;

    stream->next_in = (unsigned char *)byte_queue_data(input);
    stream->avail_in = input->length;
    stream->next_out = (unsigned char *)byte_queue_reserve(output, INFLATED_BYTES);
    stream->avail_out = INFLATED_BYTES;

    int status = inflate(stream, Z_SYNC_FLUSH);
    byte_queue_commit(output, INFLATED_BYTES - stream->avail_out);
    byte_queue_drop(input, input->length - stream->avail_in);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return fail_damaged(error);

    /* A gzip file may have several members. */
    inflater->is_unfinished = status != Z_STREAM_END;
    inflater->may_have_more = inflater->is_unfinished && stream->avail_out == 0;
    if (!inflater->is_unfinished)
        inflateReset(stream);
    return true;
}

bool inflater_run(Inflater *inflater, ByteQueue *input, ByteQueue *output, GError **error)
{
    z_stream *stream = &inflater->stream;

    if (!stream->state && inflateInit2(stream, MAX_WBITS + EITHER_WRAPPER) != Z_OK)
        return fail(error, ERROR_FAILED, "cannot start zlib");
    while (output->length == 0 && (input->length > 0 || inflater->may_have_more))
        if (!inflate_piece(inflater, input, output, error))
            return false;
    return true;
}

bool inflater_finish(const Inflater *inflater, GError **error)
{
    return !inflater->is_unfinished || fail_damaged(error);
}

void inflater_clear(Inflater *inflater)
{
    if (inflater->stream.state)
        inflateEnd(&inflater->stream);
}
