/* For data in bulk: a buffer with room for a frame around it, so that sending needs no copy. */
#pragma once

#include "proto/frame.h"
#include "proto/link.h"

enum {
    /* Both transports move 32 or 64 KiB at a time, and a few bytes more would take another turn. */
    PARCEL_ROOM = LINK_MAX_DATA - FRAME_HEADER_SIZE - 1
};

typedef struct {
    uint8_t header[FRAME_HEADER_SIZE];
    char data[PARCEL_ROOM];
    uint8_t end;
} Parcel;

/* For a guest only. As stream_send_data(), for the first LENGTH bytes of the parcel's data: one at
 * least. */
int stream_send_parcel(Stream *stream, Channel channel, Parcel *parcel, size_t length,
                       Deadline deadline);
