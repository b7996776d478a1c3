/* A buffer for bulk data, with space for the frame's header and trailer, so that sending needs no
 * copy. */
#pragma once

#include "proto/frame.h"
#include "proto/link.h"

enum {
    /* Both transports move 32 or 64 KiB at a time, so a slightly larger frame would need another
     * transfer. */
    SEND_BUFFER_BYTES = LINK_MAX_DATA - FRAME_HEADER_SIZE - 1
};

typedef struct {
    uint8_t header[FRAME_HEADER_SIZE];
    char data[SEND_BUFFER_BYTES];
    uint8_t end;
} SendBuffer;

/* For guests only. As stream_send_data(), for the first LENGTH bytes of the buffer's data. LENGTH
 * must be at least 1. */
int stream_send_buffer(Stream *stream, Channel channel, SendBuffer *send_buffer, size_t length,
                       Deadline deadline);
