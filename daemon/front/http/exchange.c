#include "daemon/front/http/exchange.h"

enum {
    STREAM_BLOCK = 64 * 1024
};

#define HOLD(request) g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(request)->lock)

static bool has_stopped_reading(const Request *request)
{
    return request->response || request->handled;
}

/* GLib makes a system call even if nobody waits, and nobody waits for an inline handler. */
static void announce(Request *request)
{
    if (!request->is_inline)
        g_cond_broadcast(&request->changed);
}

/* Waits for the other thread to make CONDITION true, having told it of this thread's own change. */
#define AWAIT(request, condition)                               \
    do {                                                        \
        announce(request);                                      \
        while (!(condition))                                    \
            g_cond_wait(&(request)->changed, &(request)->lock); \
    } while (0)

void exchange_await_read_or_reply(Request *request)
{
    HOLD(request);
    AWAIT(request, request->reading || has_stopped_reading(request));
}

void exchange_offer_body(Request *request, const char *data, size_t length)
{
    HOLD(request);
    request->incoming = (Buffer){data, length};
    AWAIT(request, !request->incoming.data || has_stopped_reading(request));
    request->dropped += request->incoming.length;
    request->incoming = (Buffer){0};
}

gssize request_read(Request *request, const void **data, GError **error)
{
    HOLD(request);
    if (request->incoming_taken)
        request->incoming = (Buffer){0};
    request->reading = true;
    AWAIT(request, request->incoming.data || request->body_complete || request->abandoned);
    request->incoming_taken = request->incoming.data != NULL;
    *data = request->incoming.data;
    if (request->incoming_taken || request->body_complete)
        return request->incoming.length;
    fail_caller_gone(error);
    return -1;
}

void exchange_await_reply(Request *request)
{
    HOLD(request);
    request->body_complete = true;
    AWAIT(request, has_stopped_reading(request));
}

void exchange_respond(Request *request, unsigned status, struct MHD_Response *response)
{
    for (guint i = 0; i < request->headers->len; i++)
        MHD_add_response_header(response, headers_at(request->headers, i)->name,
                                headers_at(request->headers, i)->value);

    HOLD(request);
    request->status = status;
    request->response = response;
    announce(request);
}

static ssize_t pull_stream(void *context, uint64_t position G_GNUC_UNUSED, char *buffer,
                           size_t room)
{
    Request *request = context;
    Buffer *pending = &request->outgoing;

    HOLD(request);
    AWAIT(request, pending->length > 0 || request->stream_complete || request->handled);
    if (pending->length == 0)
        return request->stream_complete ? MHD_CONTENT_READER_END_OF_STREAM
                                        : MHD_CONTENT_READER_END_WITH_ERROR;

    size_t count = MIN(room, pending->length);
    memcpy(buffer, pending->data, count);
    *pending = (Buffer){pending->data + count, pending->length - count};
    announce(request);
    return count;
}

/* The library ends a body of unknown size with a chunk even where there may be no body. So a 304
 * gets the size 0, which caches ignore, and a reply to HEAD ends with its connection. */
void request_begin_sized_stream(Request *request, unsigned status, int64_t length)
{
    uint64_t unknown = status == MHD_HTTP_NOT_MODIFIED ? 0 : MHD_SIZE_UNKNOWN;
    struct MHD_Response *response = MHD_create_response_from_callback(
        length < 0 ? unknown : (uint64_t)length, STREAM_BLOCK, pull_stream, request, NULL);

    if (length < 0 && g_str_equal(request->method, MHD_HTTP_METHOD_HEAD))
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    request->streaming = true;
    exchange_respond(request, status, response);
}

void request_begin_stream(Request *request, unsigned status, const char *type)
{
    request_add_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    request_begin_sized_stream(request, status, -1);
}

bool request_write(Request *request, const void *data, size_t length, GError **error)
{
    HOLD(request);
    request->outgoing = (Buffer){data, length};
    AWAIT(request, request->outgoing.length == 0 || request->abandoned);
    return request->outgoing.length == 0 || fail_caller_gone(error);
}

bool request_end_stream(Request *request)
{
    HOLD(request);
    request->stream_complete = true;
    announce(request);
    return true;
}

void exchange_offer_upgrade(Request *request, Upgrade upgrade)
{
    HOLD(request);
    request->upgrade = upgrade;
}

bool exchange_await_upgrade(Request *request, GError **error)
{
    HOLD(request);
    AWAIT(request, request->abandoned);
    return request->upgrade.handle || fail_caller_gone(error);
}

bool exchange_finish(Request *request)
{
    HOLD(request);
    request->handled = true;
    announce(request);
    return request->upgrade.handle != NULL;
}

/* The handler may be using the connection's strings, so they must stay until it returns. Those of
 * an upgraded connection do anyway, and its thread must go on to decrypt. */
bool exchange_abandon(Request *request)
{
    HOLD(request);
    request->abandoned = true;
    AWAIT(request, request->handled || request->upgrade.handle || !request->has_handler);
    return !request->upgrade.handle;
}
