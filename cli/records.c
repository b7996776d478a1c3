#include "cli/records.h"

#include "common/errors.h"

#include <string.h>

struct RecordReader {
    RecordHandlers handlers;
    uint8_t header[RECORD_HEADER_SIZE];
    size_t header_length;
    uint32_t left; /* of the payload, once the header is whole */
    GString *event;
};

RecordReader *record_reader_new(const RecordHandlers *handlers)
{
    RecordReader *reader = g_new(RecordReader, 1);

    *reader = (RecordReader){.handlers = *handlers, .event = g_string_new("")};
    return reader;
}

void record_reader_free(RecordReader *reader)
{
    g_string_free(reader->event, TRUE);
    g_free(reader);
}

static bool take_header_byte(RecordReader *reader, uint8_t byte, GError **error)
{
    uint32_t length;

    reader->header[reader->header_length++] = byte;
    if (reader->header_length < RECORD_HEADER_SIZE)
        return true;
    memcpy(&length, reader->header + 1, sizeof length);
    reader->left = GUINT32_FROM_BE(length);
    return reader->header[0] != RECORD_EVENT || reader->left <= RECORD_MAX_EVENT ||
           fail(error, ERROR_FAILED, "the daemon sent an event of %u bytes", reader->left);
}

static bool take_payload(RecordReader *reader, const char *data, size_t length, GError **error)
{
    int kind = reader->header[0];

    reader->left -= length;
    if (kind == RECORD_STDOUT || kind == RECORD_STDERR)
        return reader->handlers.output(kind, data, length, reader->handlers.context, error);
    if (kind == RECORD_EVENT)
        g_string_append_len(reader->event, data, length);
    return true;
}

static bool finish_record(RecordReader *reader, GError **error)
{
    const char *why;

    reader->header_length = 0;
    if (reader->header[0] != RECORD_EVENT)
        return true;

    auto_json json_object *event = message_parse(reader->event->str, reader->event->len, &why);
    g_string_truncate(reader->event, 0);
    if (!event)
        return fail(error, ERROR_FAILED, "the daemon sent a malformed event: %s", why);
    return reader->handlers.event(event, reader->handlers.context, error);
}

bool record_reader_feed(RecordReader *reader, const void *data, size_t length, GError **error)
{
    for (const char *at = data, *end = at + length; at < end;) {
        bool in_header = reader->header_length < RECORD_HEADER_SIZE;
        size_t count = in_header ? 1 : MIN(reader->left, (size_t)(end - at));

        if (in_header ? !take_header_byte(reader, *at, error)
                      : !take_payload(reader, at, count, error))
            return false;
        at += count;
        if (reader->header_length == RECORD_HEADER_SIZE && reader->left == 0 &&
            !finish_record(reader, error))
            return false;
    }
    return true;
}
