#include "helpers/egress/http-message.h"

#include "helpers/egress/reply.h"

static size_t size_of_fields(const Headers *fields)
{
    size_t size = 0;

    for (guint i = 0; i < fields->len; i++)
        size += sizeof(Header) + strlen(headers_at(fields, i)->name) +
                strlen(headers_at(fields, i)->value);
    return size;
}

void http_message_clear(HttpMessage *message)
{
    g_queue_clear_full(&message->heads, (GDestroyNotify)http_head_free);
    http_message_drop_body(message);
    g_clear_pointer(&message->trailers, g_array_unref);
}

void http_message_add_head(HttpMessage *message, HttpHead *head)
{
    g_queue_push_tail(&message->heads, head);
    message->head_bytes += head->target->len + size_of_fields(head->headers);
    message->has_final_head =
        head->method || head->status >= STATUS_FIRST_FINAL || head->status == STATUS_SWITCHING;
    *message->has_moved = true;
}

void http_message_end(HttpMessage *message, Headers *trailers)
{
    if (trailers && trailers->len == 0)
        g_clear_pointer(&trailers, g_array_unref);
    message->trailers = trailers;
    message->head_bytes += trailers ? size_of_fields(trailers) : 0;
    message->is_whole = *message->has_moved = true;
}

bool http_message_write(const void *data, size_t length, void *context,
                        GError **error G_GNUC_UNUSED)
{
    HttpMessage *message = context;

    if (!message->is_unwanted)
        byte_queue_append(&message->body, data, length);
    *message->has_moved |= length > 0;
    return true;
}

HttpHead *http_message_take_head(HttpMessage *message)
{
    HttpHead *head = g_queue_pop_head(&message->heads);

    if (!message->trailers && g_queue_is_empty(&message->heads))
        message->head_bytes = 0;
    *message->has_moved |= head != NULL;
    return head;
}

ByteQueue *http_message_ready(HttpMessage *message, GError **error)
{
    *message->has_moved |= message->body.length > 0;
    if (!message->filter)
        return &message->body;
    if (message->filtered.length > 0 ||
        body_filter_run(message->filter, &message->body, message->is_whole, &message->filtered,
                        error))
        return &message->filtered;

    http_message_drop_body(message);
    g_clear_pointer(&message->trailers, g_array_unref);
    message->is_whole = false;
    return NULL;
}

void http_message_drop_body(HttpMessage *message)
{
    byte_queue_clear(&message->body);
    byte_queue_clear(&message->filtered);
    g_clear_pointer(&message->filter, body_filter_free);
    *message->has_moved = true;
}

size_t http_message_size(const HttpMessage *message)
{
    return message->head_bytes + message->body.length + message->filtered.length +
           (message->filter ? body_filter_size(message->filter) : 0);
}
