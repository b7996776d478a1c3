#include "helpers/egress/body.h"

enum {
    EITHER_WRAPPER = 32, /* zlib's flag to take a gzip header or its own */
    INFLATED_BYTES = 16 * 1024,
};

bool framer_write(const void *data, size_t length, void *context, GError **error)
{
    const Framer *framer = context;

    if (!framer->chunked)
        return framer->sink(data, length, framer->context, error);

    g_autoptr(GString) chunk = g_string_sized_new(length + 32);
    g_string_printf(chunk, "%zx\r\n", length);
    g_string_append_len(chunk, data, length);
    g_string_append(chunk, "\r\n");
    return framer->sink(chunk->str, chunk->len, framer->context, error);
}

bool framer_finish(Framer *framer, GError **error)
{
    return !framer->chunked || framer_write("", 0, framer, error);
}

static bool fail_damaged(GError **error)
{
    return fail(error, ERROR_INVALID, "the compressed body is damaged");
}

bool inflater_write(const void *data, size_t length, void *context, GError **error)
{
    Inflater *inflater = context;
    z_stream *stream = &inflater->stream;
    unsigned char out[INFLATED_BYTES];

    if (!stream->state && inflateInit2(stream, MAX_WBITS + EITHER_WRAPPER) != Z_OK)
        return fail(error, ERROR_FAILED, "cannot start zlib");
    stream->next_in = (unsigned char *)data;
    stream->avail_in = length;
    do {
        stream->next_out = out;
        stream->avail_out = sizeof out;

        int status = inflate(stream, Z_SYNC_FLUSH);
        size_t made = sizeof out - stream->avail_out;
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return fail_damaged(error);
        if (made && !inflater->sink(out, made, inflater->context, error))
            return false;

        /* A gzip file may have several members. */
        inflater->unfinished = status != Z_STREAM_END;
        if (!inflater->unfinished)
            inflateReset(stream);
    } while (stream->avail_in || (inflater->unfinished && !stream->avail_out));
    return true;
}

bool inflater_finish(const Inflater *inflater, GError **error)
{
    return !inflater->unfinished || fail_damaged(error);
}

void inflater_clear(Inflater *inflater)
{
    if (inflater->stream.state)
        inflateEnd(&inflater->stream);
}
