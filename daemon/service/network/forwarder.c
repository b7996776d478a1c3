/*
 * The caller's thread carries replies. A request's body that has not arrived yet gets a second
 * thread, the uploader, which reads it to its end even if the server no longer takes it.
 *
 * What is to be written is collected until the next wait for input, so a small message takes one
 * write.
 */
#include "daemon/service/network/forwarder.h"

#include "common/http-writer.h"
#include "daemon/service/network/proxy-connection.h"
#include "daemon/service/network/socket-stream.h"

#include <stdatomic.h>
#include <sys/socket.h>

/* Both sides have limits of their own, which these leave room for. */
static const HttpLimits limits = {.head_bytes = 128 * 1024, .headers = 1000};

enum {
    STATUS_SWITCHING = 101,
    STATUS_FIRST_UNSUCCESSFUL = 300,
};

struct Forwarder {
    SocketStream client;
    HttpReader *requests;
    HttpHead *request, *reply;
    GString *to_client, *to_server;
    GThread *uploader;
    atomic_bool has_read_body, has_sent_body, is_over;

    HttpServer server;
    GMutex writing; /* held during a write to the server, and guards the next member */
    bool server_listens;
};

/* Writing */

static void hang_up(Forwarder *forwarder)
{
    forwarder->is_over = true;
    shutdown(forwarder->client.socket, SHUT_RDWR);
}

static bool flush_to_client(Forwarder *forwarder, GError **error)
{
    GString *out = forwarder->to_client;
    bool sent = socket_stream_write(out->str, out->len, &forwarder->client, error);

    g_string_truncate(out, 0);
    return sent;
}

/* A server that stops reading may still have sent a reply, so that is no failure yet. Returns
 * whether it has taken everything so far. */
static bool flush_to_server(Forwarder *forwarder)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&forwarder->writing);
    GString *out = forwarder->to_server;

    if (forwarder->server_listens && out->len > 0)
        forwarder->server_listens =
            forwarder->server.write(out->str, out->len, forwarder->server.context, NULL);
    g_string_truncate(out, 0);
    return forwarder->server_listens;
}

/* Afterwards the uploader no longer uses the server. */
static void release_server(Forwarder *forwarder)
{
    if (!forwarder->has_sent_body)
        forwarder->server.cancel(forwarder->server.context);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&forwarder->writing);
    forwarder->server_listens = false;
}

static void cancel_unless_released(Forwarder *forwarder)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&forwarder->writing);

    if (forwarder->server_listens)
        forwarder->server.cancel(forwarder->server.context);
}

/* Requests */

static gssize read_client(const void **data, void *context, GError **error)
{
    Forwarder *forwarder = context;

    flush_to_server(forwarder);
    return socket_stream_read(data, &forwarder->client, error);
}

Forwarder *forwarder_new(int socket)
{
    Forwarder *forwarder = g_new0(Forwarder, 1);

    forwarder->client.socket = socket;
    forwarder->client.cancel_fd = -1;
    forwarder->requests = http_request_reader(read_client, forwarder, limits);
    forwarder->to_client = g_string_new("");
    forwarder->to_server = g_string_new("");
    return forwarder;
}

static bool pass_request_body(const void *data, size_t length, void *context,
                              GError **error G_GNUC_UNUSED)
{
    Forwarder *forwarder = context;

    http_append_body(forwarder->to_server, forwarder->request, data, length);
    return true;
}

static void *upload(void *context)
{
    Forwarder *forwarder = context;

    if (!http_read_body(forwarder->requests, pass_request_body, forwarder, NULL)) {
        forwarder->is_over = true;
        cancel_unless_released(forwarder);
        return NULL;
    }
    http_append_body(forwarder->to_server, forwarder->request, "", 0);
    forwarder->has_read_body = true;
    forwarder->has_sent_body = flush_to_server(forwarder);
    return NULL;
}

static void join_uploader(Forwarder *forwarder)
{
    if (forwarder->uploader)
        g_thread_join(g_steal_pointer(&forwarder->uploader));
}

/* Sends what is left of the reply, and skips what is left of the request. */
static void complete_exchange(Forwarder *forwarder)
{
    if (!flush_to_client(forwarder, NULL))
        hang_up(forwarder);
    join_uploader(forwarder);
    if (forwarder->request && !forwarder->has_read_body && !forwarder->is_over)
        upload(forwarder);
    if (forwarder->request && !forwarder->request->keeps_alive)
        forwarder->is_over = true;
    g_clear_pointer(&forwarder->request, http_head_free);
}

void forwarder_free(Forwarder *forwarder)
{
    complete_exchange(forwarder);
    http_reader_free(forwarder->requests);
    g_string_free(forwarder->to_client, TRUE);
    g_string_free(forwarder->to_server, TRUE);
    g_free(forwarder);
}

bool forwarder_await(Forwarder *forwarder, int timeout_ms)
{
    complete_exchange(forwarder);
    return forwarder->is_over || http_reader_unparsed(forwarder->requests) > 0 ||
           socket_is_readable(forwarder->client.socket, timeout_ms);
}

HttpHead *forwarder_next(Forwarder *forwarder)
{
    g_autoptr(GError) error = NULL;

    complete_exchange(forwarder);
    if (forwarder->is_over || http_reader_wait(forwarder->requests, NULL) <= 0)
        return NULL;
    forwarder->has_read_body = forwarder->has_sent_body = false;
    forwarder->request = http_read_head(forwarder->requests, false, &error);
    if (!forwarder->request) {
        forwarder_refuse(forwarder, error->message);
        forwarder->is_over = true;
    }
    return forwarder->request;
}

static bool start_uploader(Forwarder *forwarder, GThreadFunc run, GError **error)
{
    forwarder->uploader = g_thread_try_new("upload", run, forwarder, error);
    return forwarder->uploader != NULL;
}

/* A server's interim replies are skipped, so a client that waits for one gets it from here. */
static bool send_request(Forwarder *forwarder, GError **error)
{
    const HttpHead *request = forwarder->request;
    bool has_arrived = request->body != BODY_CHUNKED &&
                       request->length <= (int64_t)http_reader_unparsed(forwarder->requests);
    HttpHead sent = *request;

    sent.keeps_alive = true;
    forwarder->has_sent_body = false;
    http_append_head(forwarder->to_server, &sent);
    if (has_arrived) {
        upload(forwarder);
        return true;
    }
    if (headers_list(request->headers, "Expect", "100-continue"))
        g_string_append(forwarder->to_client, "HTTP/1.1 100 Continue\r\n\r\n");
    return start_uploader(forwarder, upload, error);
}

/* After a switch of protocols */

static bool pass_to_server(const void *data, size_t length, void *context, GError **error)
{
    Forwarder *forwarder = context;

    g_string_append_len(forwarder->to_server, data, (gssize)length);
    return flush_to_server(forwarder) || fail(error, ERROR_FAILED, "the server is gone");
}

static bool pass_to_client(const void *data, size_t length, void *context,
                           GError **error G_GNUC_UNUSED)
{
    g_string_append_len(((Forwarder *)context)->to_client, data, (gssize)length);
    return true;
}

static void *upload_rest(void *context)
{
    Forwarder *forwarder = context;

    forwarder->has_sent_body = http_read_rest(forwarder->requests, pass_to_server, forwarder, NULL);
    forwarder->server.finish(forwarder->server.context);
    return NULL;
}

/* What a client sent before it hung up is still delivered. */
static bool relay_both_ways(Forwarder *forwarder, HttpReader *replies)
{
    bool ended = start_uploader(forwarder, upload_rest, NULL) &&
                 http_read_rest(replies, pass_to_client, forwarder, NULL);

    shutdown(forwarder->client.socket, ended ? SHUT_WR : SHUT_RDWR);
    join_uploader(forwarder);
    forwarder->is_over = true;
    return ended && forwarder->has_sent_body;
}

/* Replies */

static gssize read_server(const void **data, void *context, GError **error)
{
    Forwarder *forwarder = context;

    if (!flush_to_client(forwarder, error))
        return -1;
    return forwarder->server.read(data, forwarder->server.context, error);
}

/* Returns a reader of its replies. */
static HttpReader *use_server(Forwarder *forwarder, const HttpServer *server)
{
    forwarder->server = *server;
    forwarder->server_listens = true;
    return http_reply_reader(read_server, forwarder, limits);
}

static HttpHead *read_reply(Forwarder *forwarder, HttpReader *replies, GError **error)
{
    const HttpHead *request = forwarder->request;
    const HttpServer *server = &forwarder->server;
    g_autoptr(HttpHead) reply =
        http_read_final_head(replies, g_str_equal(request->method, "HEAD"), error);

    if (!reply || (server->review && !server->review(reply, server->context, error)))
        return NULL;
    if (reply->status == STATUS_SWITCHING &&
        !(request->wants_websocket && reply->wants_websocket)) {
        fail(error, ERROR_FAILED, "the server switched to a protocol that was not asked for");
        return NULL;
    }
    return g_steal_pointer(&reply);
}

static bool pass_reply_body(const void *data, size_t length, void *context,
                            GError **error G_GNUC_UNUSED)
{
    Forwarder *forwarder = context;

    http_append_body(forwarder->to_client, forwarder->reply, data, length);
    return true;
}

/* A server that reports success early still gets the whole body. */
static void await_upload(Forwarder *forwarder)
{
    if (!forwarder->has_read_body && !flush_to_client(forwarder, NULL))
        hang_up(forwarder);
    join_uploader(forwarder);
}

static ForwardOutcome relay_reply(Forwarder *forwarder, HttpReader *replies, GError **error)
{
    const HttpHead *reply = forwarder->reply;
    HttpHead sent = *reply;

    sent.keeps_alive = forwarder->request->keeps_alive;
    http_append_head(forwarder->to_client, &sent);
    if (reply->status == STATUS_SWITCHING)
        return relay_both_ways(forwarder, replies) ? FORWARD_DONE : FORWARD_CUT;
    if (!http_read_body(replies, pass_reply_body, forwarder, error)) {
        hang_up(forwarder);
        return FORWARD_CUT;
    }
    http_append_body(forwarder->to_client, reply, "", 0);
    if (reply->status < STATUS_FIRST_UNSUCCESSFUL)
        await_upload(forwarder);
    return reply->keeps_alive && forwarder->has_sent_body && http_reader_unparsed(replies) == 0
               ? FORWARD_REUSABLE
               : FORWARD_DONE;
}

ForwardOutcome forwarder_forward(Forwarder *forwarder, const HttpServer *server, GError **error)
{
    g_autoptr(HttpReader) replies = use_server(forwarder, server);
    ForwardOutcome outcome = FORWARD_UNANSWERED;

    if (send_request(forwarder, error) &&
        (forwarder->reply = read_reply(forwarder, replies, error)))
        outcome = relay_reply(forwarder, replies, error);
    g_clear_pointer(&forwarder->reply, http_head_free);
    release_server(forwarder);
    return outcome;
}

bool forwarder_tunnel(Forwarder *forwarder, const HttpServer *server)
{
    g_autoptr(HttpReader) replies = use_server(forwarder, server);

    g_string_append(forwarder->to_client, "HTTP/1.1 200 OK\r\n\r\n");

    bool in_order = relay_both_ways(forwarder, replies);
    release_server(forwarder);
    return in_order;
}

void forwarder_refuse(Forwarder *forwarder, const char *cause)
{
    g_autofree char *text = g_strdup(cause);
    const HttpHead *request = forwarder->request;
    bool has_body = !request || !g_str_equal(request->method, "HEAD");
    const char *closing = request && request->keeps_alive ? "" : "Connection: close\r\n";

    for (char *at = text; *at; at++)
        *at = g_ascii_isprint(*at) ? *at : '?';

    g_autofree char *body = g_strdup_printf("hutch: %s\n", text);
    g_string_append_printf(forwarder->to_client,
                           "HTTP/1.1 502 Bad Gateway\r\n" PROXY_ERROR_HEADER ": %s\r\n"
                           "Content-Type: text/plain\r\nContent-Length: %zu\r\n%s\r\n%s",
                           text, strlen(body), closing, has_body ? body : "");
}
