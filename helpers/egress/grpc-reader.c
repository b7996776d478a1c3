#include "helpers/egress/grpc-reader.h"

enum {
    FLAG_COMPRESSED = 1,
    MAX_COMPRESSED_BYTES = 4 * 1024 * 1024,
    MAX_UNPACKED_BYTES = 64 * 1024 * 1024,
};

static bool is_compressed(const GrpcReader *reader)
{
    return reader->envelope[0] & FLAG_COMPRESSED;
}

static bool fail_too_large(GError **error)
{
    return fail(error, ERROR_TOO_LARGE, "a compressed message is too large to search for secrets");
}

/* The length goes before a message, so it is unpacked twice rather than held in memory. */
static bool measure(const ByteQueue *compressed, size_t *length, GError **error)
{
    g_auto(Inflater) inflater = {0};
    g_auto(ByteQueue) input = {0}, piece = {0};

    byte_queue_append(&input, byte_queue_data(compressed), compressed->length);
    for (*length = 0; *length <= MAX_UNPACKED_BYTES; byte_queue_clear(&piece)) {
        if (!inflater_run(&inflater, &input, &piece, error))
            return false;
        if (piece.length == 0)
            return inflater_finish(&inflater, error);
        *length += piece.length;
    }
    return fail_too_large(error);
}

static bool end_message(GrpcReader *reader, ByteQueue *output, GError **error)
{
    size_t length;

    reader->envelope_length = 0;
    if (!is_compressed(reader))
        return true;
    if (!measure(&reader->compressed, &length, error))
        return false;

    const guchar envelope[] = {reader->envelope[0] & ~FLAG_COMPRESSED, length >> 24, length >> 16,
                               length >> 8, length};
    byte_queue_append(output, envelope, sizeof envelope);
    reader->is_unpacking = true;
    return true;
}

static bool read_envelope(GrpcReader *reader, ByteQueue *input, ByteQueue *output, GError **error)
{
    reader->envelope_length += byte_queue_take(input, reader->envelope + reader->envelope_length,
                                               GRPC_ENVELOPE_BYTES - reader->envelope_length);
    if (reader->envelope_length < GRPC_ENVELOPE_BYTES)
        return true;
    for (size_t i = 1; i < GRPC_ENVELOPE_BYTES; i++)
        reader->left = reader->left << 8 | reader->envelope[i];
    if (is_compressed(reader))
        return reader->left <= MAX_COMPRESSED_BYTES || fail_too_large(error);
    byte_queue_append(output, reader->envelope, GRPC_ENVELOPE_BYTES);
    return true;
}

static bool read_piece(GrpcReader *reader, ByteQueue *input, ByteQueue *output, GError **error)
{
    if (reader->envelope_length == GRPC_ENVELOPE_BYTES)
        reader->left -= byte_queue_pass(is_compressed(reader) ? &reader->compressed : output, input,
                                        reader->left);
    else if (!read_envelope(reader, input, output, error))
        return false;
    return reader->envelope_length < GRPC_ENVELOPE_BYTES || reader->left > 0 ||
           end_message(reader, output, error);
}

bool grpc_reader_run(GrpcReader *reader, ByteQueue *input, ByteQueue *output, GError **error)
{
    if (reader->is_unpacking) {
        if (!inflater_run(&reader->inflater, &reader->compressed, output, error))
            return false;
        reader->is_unpacking = output->length > 0;
    }
    while (output->length == 0 && input->length > 0)
        if (!read_piece(reader, input, output, error))
            return false;
    return true;
}

bool grpc_reader_is_between_messages(const GrpcReader *reader)
{
    return reader->envelope_length == 0 && !reader->is_unpacking;
}

void grpc_reader_clear(GrpcReader *reader)
{
    byte_queue_clear(&reader->compressed);
    inflater_clear(&reader->inflater);
}
