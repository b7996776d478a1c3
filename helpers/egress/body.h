/* The filters that a message's body passes through. Each is a ByteSink with itself as context. */
#pragma once

#include "common/bytes.h"

#include <zlib.h>

/* Frames a body anew, so that the next reader sees it end where this program did. */
typedef struct {
    ByteSink sink;
    void *context;
    bool chunked;
} Framer;

bool framer_write(const void *data, size_t length, void *context, GError **error);
bool framer_finish(Framer *framer, GError **error);

/* Undoes gzip or deflate. */
typedef struct {
    ByteSink sink;
    void *context;
    z_stream stream;
    bool unfinished;
} Inflater;

bool inflater_write(const void *data, size_t length, void *context, GError **error);
bool inflater_finish(const Inflater *inflater, GError **error);
void inflater_clear(Inflater *inflater);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inflater, inflater_clear)
