/* Splits an engine's output into the shim's events, which are lines of JSON. It skips every other
 * line, and those that are too long. One thread at a time may use it. */
#pragma once

#include "common/message.h"

#include <glib.h>

enum {
    MAX_EVENT_BYTES = 2 * 1024 * 1024
};

typedef struct EventReader EventReader;

/* FD is non-blocking, and stays the caller's. */
EventReader *event_reader_new(int fd);
void event_reader_free(EventReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventReader, event_reader_free)

/* Reads once, and returns false at the end. Call it only after event_reader_next() gave NULL. */
bool event_reader_fill(EventReader *reader);

/* The next event of those that have been read, or NULL. It is the caller's. */
json_object *event_reader_next(EventReader *reader);
