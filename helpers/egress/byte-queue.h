/* Bytes that wait to be passed on. A zeroed queue is empty, and an empty one holds no memory. */
#pragma once

#include "common/bytes.h"

typedef struct {
    char *bytes;
    size_t start, length, capacity;
} ByteQueue;

/* Valid until the queue changes. */
const char *byte_queue_data(const ByteQueue *queue);

/* Returns ROOM bytes at the end. byte_queue_commit() then adds the first COUNT of them. */
char *byte_queue_reserve(ByteQueue *queue, size_t room);
void byte_queue_commit(ByteQueue *queue, size_t count);

void byte_queue_append(ByteQueue *queue, const void *data, size_t length);
void byte_queue_printf(ByteQueue *queue, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A ByteSink, whose context is a ByteQueue. */
bool byte_queue_write(const void *data, size_t length, void *context, GError **error);

/* Removes up to ROOM bytes into BUFFER, and returns their count. */
size_t byte_queue_take(ByteQueue *queue, void *buffer, size_t room);
void byte_queue_drop(ByteQueue *queue, size_t count);

/* Moves up to MOST bytes from FROM onto the end of TO, and returns their count. */
size_t byte_queue_pass(ByteQueue *to, ByteQueue *from, size_t most);

/* Empties FROM onto the end of TO. */
void byte_queue_move(ByteQueue *to, ByteQueue *from);
void byte_queue_clear(ByteQueue *queue);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ByteQueue, byte_queue_clear)
