/*
 * The messages of a Connect stream. Each is in an envelope: a byte of flags, a big-endian 32-bit
 * length, and a JSON object.
 */
#pragma once

#include "common/bytes.h"
#include "common/message.h"

enum {
    ENVELOPE_MESSAGE = 0,
    ENVELOPE_END = 2, /* only a server sends it */
    RPC_MAX_MESSAGE_BYTES = 4 * 1024 * 1024,
};

/* Set the first two members, and leave the rest zero. */
typedef struct {
    ByteSource source;
    void *context;
    const uint8_t *unread;
    size_t unread_length;
} EnvelopeReader;

/* Sets *MESSAGE to the next message, which the caller releases, or to NULL after the last. */
bool envelope_read(EnvelopeReader *reader, json_object **message, GError **error);

/* A message that came without an envelope. */
json_object *envelope_parse_message(const GByteArray *text, GError **error);
