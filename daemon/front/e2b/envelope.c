#include "daemon/front/e2b/envelope.h"

enum {
    HEADER_BYTES = 5
};

/* Brings BYTES to LENGTH, unless the stream ends first. Memory follows what has really come. */
static bool fill(EnvelopeReader *reader, GByteArray *bytes, size_t length, GError **error)
{
    while (bytes->len < length) {
        if (reader->unread_length == 0) {
            const void *data;
            gssize received = reader->source(&data, reader->context, error);

            if (received <= 0)
                return received == 0;
            reader->unread = data;
            reader->unread_length = received;
        }

        size_t count = MIN(length - bytes->len, reader->unread_length);
        g_byte_array_append(bytes, reader->unread, count);
        reader->unread += count;
        reader->unread_length -= count;
    }
    return true;
}

static bool check_whole(const GByteArray *bytes, size_t length, GError **error)
{
    return bytes->len == length ||
           fail(error, ERROR_INVALID, "the request's body ends in the middle of an envelope");
}

static bool read_header(const GByteArray *header, uint32_t *length, GError **error)
{
    if (!check_whole(header, HEADER_BYTES, error))
        return false;
    if (header->data[0] != ENVELOPE_MESSAGE)
        return fail(error, ERROR_INVALID,
                    "an envelope has the flags %#x: only plain, uncompressed messages are taken",
                    header->data[0]);
    memcpy(length, header->data + 1, sizeof *length);
    *length = GUINT32_FROM_BE(*length);
    return *length <= RPC_MAX_MESSAGE_BYTES ||
           fail(error, ERROR_TOO_LARGE, "a message is larger than %d MiB",
                RPC_MAX_MESSAGE_BYTES >> 20);
}

json_object *envelope_parse_message(const GByteArray *text, GError **error)
{
    const char *why = NULL;
    json_object *message = text->len ? message_parse((const char *)text->data, text->len, &why)
                                     : json_object_new_object();

    if (!message)
        fail(error, ERROR_INVALID, "a message is not a JSON object: %s", why);
    return message;
}

bool envelope_read(EnvelopeReader *reader, json_object **message, GError **error)
{
    g_autoptr(GByteArray) header = g_byte_array_new(), text = g_byte_array_new();
    uint32_t length = 0;

    *message = NULL;
    if (!fill(reader, header, HEADER_BYTES, error))
        return false;
    return header->len == 0 ||
           (read_header(header, &length, error) && fill(reader, text, length, error) &&
            check_whole(text, length, error) && (*message = envelope_parse_message(text, error)));
}
