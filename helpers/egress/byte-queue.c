#include "helpers/egress/byte-queue.h"

const char *byte_queue_data(const ByteQueue *queue)
{
    return queue->bytes ? queue->bytes + queue->start : "";
}

static void resize(ByteQueue *queue, size_t capacity)
{
    char *bytes = memcpy(g_malloc(capacity), byte_queue_data(queue), queue->length);

    g_free(queue->bytes);
    *queue = (ByteQueue){bytes, 0, queue->length, capacity};
}

char *byte_queue_reserve(ByteQueue *queue, size_t room)
{
    if (queue->start + queue->length + room > queue->capacity)
        resize(queue, 2 * (queue->length + room));
    return queue->bytes + queue->start + queue->length;
}

void byte_queue_commit(ByteQueue *queue, size_t count)
{
    queue->length += count;
    if (queue->length == 0)
        byte_queue_clear(queue);
}

void byte_queue_append(ByteQueue *queue, const void *data, size_t length)
{
    if (length == 0)
        return;
    memcpy(byte_queue_reserve(queue, length), data, length);
    byte_queue_commit(queue, length);
}

void byte_queue_printf(ByteQueue *queue, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    byte_queue_append(queue, text, strlen(text));
}

bool byte_queue_write(const void *data, size_t length, void *context, GError **error G_GNUC_UNUSED)
{
    byte_queue_append(context, data, length);
    return true;
}

size_t byte_queue_take(ByteQueue *queue, void *buffer, size_t room)
{
    size_t count = MIN(room, queue->length);

    memcpy(buffer, byte_queue_data(queue), count);
    byte_queue_drop(queue, count);
    return count;
}

/* The limits on memory count lengths, so a few bytes must not keep many others resident. */
void byte_queue_drop(ByteQueue *queue, size_t count)
{
    queue->start += count;
    queue->length -= count;
    if (queue->length == 0)
        byte_queue_clear(queue);
    else if (queue->start > 3 * queue->length)
        resize(queue, queue->length);
}

size_t byte_queue_pass(ByteQueue *to, ByteQueue *from, size_t most)
{
    size_t count = MIN(most, from->length);

    byte_queue_append(to, byte_queue_data(from), count);
    byte_queue_drop(from, count);
    return count;
}

void byte_queue_move(ByteQueue *to, ByteQueue *from)
{
    if (to->length > 0) {
        byte_queue_append(to, byte_queue_data(from), from->length);
        byte_queue_clear(from);
    } else {
        *to = *from;
        *from = (ByteQueue){0};
    }
}

void byte_queue_clear(ByteQueue *queue)
{
    g_free(queue->bytes);
    *queue = (ByteQueue){0};
}
