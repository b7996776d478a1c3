/* The records of an output stream (docs/api.md), read from pieces that may be cut at any byte. */
#pragma once

#include "common/message.h"

#include <glib.h>

#define RECORDS_MEDIA_TYPE "application/vnd.hutch.stream"

enum {
    RECORD_STDOUT = 1,
    RECORD_STDERR = 2,
    RECORD_EVENT = 3,
    RECORD_HEADER_SIZE = 5,
    RECORD_MAX_EVENT = 512 * 1024,
};

/* Output is handed on as it comes, without waiting for the end of its record. */
typedef struct {
    bool (*output)(int kind, const void *data, size_t length, void *context, GError **error);
    bool (*event)(json_object *event, void *context, GError **error);
    void *context;
} RecordHandlers;

typedef struct RecordReader RecordReader;

RecordReader *record_reader_new(const RecordHandlers *handlers);
void record_reader_free(RecordReader *reader);

/* Fails if a handler does, or an event is malformed. Skips kinds from a later release. */
bool record_reader_feed(RecordReader *reader, const void *data, size_t length, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordReader, record_reader_free)
