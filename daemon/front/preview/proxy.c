#include "daemon/front/preview/proxy.h"

#include "daemon/front/http/upgrade.h"
#include "daemon/front/preview/read-ahead.h"
#include "daemon/front/preview/rewrite.h"
#include "proto/link.h"

enum {
    /* The client can be answered only after its body, so a server that will not read that must not
     * hold its own reply up for ever. */
    UPLOAD_STALL_MS = 60 * 1000,
    MAX_SHORT_REPLY_BYTES = 64 * 1024,
};

struct Proxy {
    Request *request;
    Upstream upstream;
    ReadAhead *ahead; /* or NULL */
    HttpReader *reader;
    HttpHead *reply;
    bool is_sent;  /* the server has taken all of the request so far */
    bool is_whole; /* the reader holds all of the reply */
};

static bool send_up(const Proxy *proxy, const void *data, size_t length, Deadline deadline)
{
    return proxy->upstream.type->write(proxy->upstream.connection, data, length, deadline);
}

static bool send_plain(const Proxy *proxy, const void *data, size_t length)
{
    return length == 0 || send_up(proxy, data, length, deadline_after(UPLOAD_STALL_MS));
}

static bool send_chunk(const Proxy *proxy, const void *data, size_t length)
{
    g_autoptr(GString) chunk = g_string_sized_new(length + 32);

    g_string_printf(chunk, "%zx\r\n", length);
    g_string_append(g_string_append_len(chunk, data, length), "\r\n");
    return send_plain(proxy, chunk->str, chunk->len);
}

/* A server may answer without taking the whole body. The rest is then dropped, and its reply is
 * passed on. */
static bool send_request(Proxy *proxy, const char *head, bool is_chunked, GError **error)
{
    const Upstream *upstream = &proxy->upstream;
    const void *data;
    gssize length;

    proxy->is_sent = send_plain(proxy, head, strlen(head));
    request_expect_small_body(proxy->request);
    do {
        if ((length = request_read(proxy->request, &data, error)) < 0)
            return false;
        if (length > 0 && upstream->budget && !proxy->ahead && !request_is_inline(proxy->request))
            proxy->ahead = read_ahead_start(*upstream);
        proxy->is_sent =
            proxy->is_sent && (is_chunked ? send_chunk : send_plain)(proxy, data, length);
    } while (length > 0);
    if (!proxy->is_sent && upstream->type->end)
        upstream->type->end(upstream->connection);
    return true;
}

static bool read_reply_head(Proxy *proxy, const ProxyRequest *proxied, GError **error)
{
    const Upstream *upstream = &proxy->upstream;

    proxy->reader =
        proxy->ahead
            ? http_reply_reader(read_ahead_next, proxy->ahead, PREVIEW_REPLY_LIMITS)
            : http_reply_reader(upstream->type->read, upstream->connection, PREVIEW_REPLY_LIMITS);
    proxy->reply = http_read_final_head(proxy->reader, g_str_equal(proxied->method, "HEAD"), error);
    if (!proxy->reply) {
        upstream->type->explain(upstream->connection, error);
        return false;
    }
    if (upstream->type->note_reply)
        upstream->type->note_reply(upstream->connection, proxy->reply);
    return proxy->reply->status != 101 || rewrite_is_websocket(proxied) ||
           fail(error, ERROR_GUEST_FAILED,
                "the server switched protocols, which the client did not ask for");
}

Proxy *proxy_open(Request *request, const ProxyRequest *proxied, const char *head,
                  Upstream upstream, GError **error)
{
    g_autoptr(Proxy) proxy = g_new(Proxy, 1);

    *proxy = (Proxy){request, .upstream = upstream};
    return send_request(proxy, head, rewrite_is_chunked(proxied), error) &&
                   read_reply_head(proxy, proxied, error)
               ? g_steal_pointer(&proxy)
               : NULL;
}

void proxy_close(Proxy *proxy)
{
    g_clear_pointer(&proxy->reply, http_head_free);
    g_clear_pointer(&proxy->reader, http_reader_free);
    g_clear_pointer(&proxy->ahead, read_ahead_free);
    g_free(proxy);
}

/* A failure here shows again when the body is read. */
bool proxy_await_whole_reply(Proxy *proxy)
{
    const HttpHead *reply = proxy->reply;

    proxy->is_whole =
        reply->body == BODY_COUNTED && reply->length <= MAX_SHORT_REPLY_BYTES &&
        (reply->length == 0 || http_reader_wait(proxy->reader, NULL) >= reply->length);
    return proxy->is_whole;
}

static void copy_headers(const Proxy *proxy)
{
    g_autoptr(Headers) headers = rewrite_reply(proxy->reply->headers);

    for (guint i = 0; i < headers->len; i++)
        request_add_header(proxy->request, headers_at(headers, i)->name,
                           headers_at(headers, i)->value);
}

static bool read_body(const Proxy *proxy, ByteSink sink, void *context, GError **error)
{
    const Upstream *upstream = &proxy->upstream;

    if (!http_read_body(proxy->reader, sink, context, error))
        return false;
    if (upstream->type->keep_alive && proxy->is_sent && proxy->reply->keeps_alive &&
        http_reader_unparsed(proxy->reader) == 0 &&
        !(proxy->ahead && read_ahead_is_running(proxy->ahead)))
        upstream->type->keep_alive(upstream->connection);
    return true;
}

static bool collect(const void *data, size_t length, void *body, GError **error G_GNUC_UNUSED)
{
    g_string_append_len(body, data, length);
    return true;
}

static bool relay_whole(const Proxy *proxy, GError **error)
{
    g_autoptr(GString) body = g_string_sized_new(proxy->reply->length);

    if (!read_body(proxy, collect, body, error))
        return false;
    copy_headers(proxy);
    return request_reply(proxy->request, proxy->reply->status, NULL, body->str, body->len);
}

static bool write_to_client(const void *data, size_t length, void *request, GError **error)
{
    return request_write(request, data, length, error);
}

static bool relay_stream(const Proxy *proxy, GError **error)
{
    copy_headers(proxy);
    request_begin_sized_stream(proxy->request, proxy->reply->status, proxy->reply->length);
    return read_body(proxy, write_to_client, proxy->request, error) &&
           request_end_stream(proxy->request);
}

static bool send_frames(const void *data, size_t length, void *request, GError **error)
{
    return upgrade_send(request, data, length) || fail(error, ERROR_FAILED, "the client is gone");
}

static void *relay_from_client(void *argument)
{
    const Proxy *proxy = argument;
    char data[LINK_MAX_DATA];
    size_t length;

    while ((length = upgrade_receive(proxy->request, data, sizeof data)) > 0 &&
           send_up(proxy, data, length, DEADLINE_NEVER))
        continue;
    return NULL;
}

/* Frames pass unread. When either side hangs up, what it has sent is delivered, and that is all. */
static bool relay_websocket(Proxy *proxy, GError **error)
{
    copy_headers(proxy);
    request_add_header(proxy->request, "Upgrade", "websocket");
    if (!upgrade_begin(proxy->request, error))
        return false;

    GThread *inward = g_thread_try_new("websocket", relay_from_client, proxy, error);
    if (!inward)
        return false;
    http_read_rest(proxy->reader, send_frames, proxy->request, NULL);
    if (!request_await_hang_up(proxy->request, 0)) {
        proxy->upstream.type->cancel(proxy->upstream.connection);
        upgrade_stop_receiving(proxy->request);
    }
    g_thread_join(inward);
    return true;
}

bool proxy_relay(Proxy *proxy, GError **error)
{
    if (proxy->reply->status == 101)
        return relay_websocket(proxy, error);
    return proxy->is_whole ? relay_whole(proxy, error) : relay_stream(proxy, error);
}
