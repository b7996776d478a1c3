/*
 * One request and its reply, on a connection to the guest that carries no other. The reply is
 * parsed and written anew, so the guest's framing never reaches the client's connection.
 */
#include "common/http-reader.h"
#include "daemon/front/http/upgrade.h"
#include "daemon/front/preview/private.h"

enum {
    /* The client can be answered only after its body, so a server that will not read that must not
     * hold its own reply up for ever. */
    UPLOAD_STALL_MS = 60 * 1000
};

typedef struct {
    Request *request;
    Tunnel *tunnel;
} ProxyEnds;

static bool send_to_guest(const ProxyEnds *ends, const void *data, size_t length)
{
    return tunnel_write(ends->tunnel, data, length, request_socket(ends->request),
                        deadline_after(UPLOAD_STALL_MS), NULL);
}

static bool send_chunk(const ProxyEnds *ends, const void *data, size_t length)
{
    g_autoptr(GString) chunk = g_string_sized_new(length + 32);

    g_string_printf(chunk, "%zx\r\n", length);
    g_string_append(g_string_append_len(chunk, data, length), "\r\n");
    return send_to_guest(ends, chunk->str, chunk->len);
}

/* A server may answer without taking the whole body. The rest is then dropped, and its reply is
 * passed on. */
static bool send_request(const ProxyEnds *ends, const char *head, bool is_chunked, GError **error)
{
    bool is_reading = send_to_guest(ends, head, strlen(head));
    const void *data;
    gssize length;

    request_expect_small_body(ends->request);
    do {
        if ((length = request_read(ends->request, &data, error)) < 0)
            return false;
        is_reading = is_reading && (is_chunked ? send_chunk : send_to_guest)(ends, data, length);
    } while (length > 0);
    if (!is_reading)
        tunnel_end(ends->tunnel);
    return true;
}

static void copy_headers(Request *request, const HttpHead *reply)
{
    g_autoptr(Headers) headers = rewrite_reply(reply->headers);

    for (guint i = 0; i < headers->len; i++)
        request_add_header(request, headers_at(headers, i)->name, headers_at(headers, i)->value);
}

static bool write_to_client(const void *data, size_t length, void *request, GError **error)
{
    return request_write(request, data, length, error);
}

static bool relay_body(Request *request, const HttpHead *reply, HttpReader *reader, GError **error)
{
    copy_headers(request, reply);
    request_begin_sized_stream(request, reply->status, reply->length);
    return http_read_body(reader, write_to_client, request, error) && request_end_stream(request);
}

static bool send_frames(const void *data, size_t length, void *request, GError **error)
{
    return upgrade_send(request, data, length) || fail(error, ERROR_FAILED, "the client is gone");
}

static void *relay_from_client(void *argument)
{
    const ProxyEnds *ends = argument;
    char data[LINK_MAX_DATA];
    size_t length;

    while ((length = upgrade_receive(ends->request, data, sizeof data)) > 0 &&
           tunnel_write(ends->tunnel, data, length, request_socket(ends->request), DEADLINE_NEVER,
                        NULL))
        continue;
    return NULL;
}

/* Frames pass unread. When either side hangs up, what it has sent is delivered, and that is all. */
static bool relay_websocket(ProxyEnds *ends, const HttpHead *reply, HttpReader *reader,
                            GError **error)
{
    g_autoptr(GError) ending = NULL;

    copy_headers(ends->request, reply);
    request_add_header(ends->request, "Upgrade", "websocket");
    if (!upgrade_begin(ends->request, error))
        return false;

    GThread *inward = g_thread_try_new("websocket", relay_from_client, ends, error);
    if (!inward)
        return false;
    http_read_rest(reader, send_frames, ends->request, &ending);
    if (!error_is(ending, ERROR_CANCELLED)) {
        tunnel_cancel(ends->tunnel);
        upgrade_stop_receiving(ends->request);
    }
    g_thread_join(inward);
    return true;
}

bool proxy_pass(Request *request, const ProxyRequest *proxied, const char *head,
                InboundConnection *connection, GError **error)
{
    ProxyEnds ends = {request, inbound_tunnel(connection)};

    if (!send_request(&ends, head, rewrite_is_chunked(proxied), error))
        return false;

    g_autoptr(HttpReader) reader =
        http_reply_reader(inbound_read, connection, PREVIEW_REPLY_LIMITS);
    g_autoptr(HttpHead) reply =
        http_read_final_head(reader, g_str_equal(proxied->method, "HEAD"), error);
    if (!reply) {
        inbound_explain(connection, error);
        return false;
    }
    if (reply->status != 101)
        return relay_body(request, reply, reader, error);
    if (!rewrite_is_websocket(proxied))
        return fail(error, ERROR_GUEST_FAILED,
                    "the server switched protocols, which the client did not ask for");
    return relay_websocket(&ends, reply, reader, error);
}
