#include "daemon/front/http/server.h"

#include "common/log.h"
#include "daemon/front/http/connection-limiter.h"
#include "daemon/front/http/exchange.h"
#include "daemon/front/http/socket-deadlines.h"

#define HEADER_REQUEST_ID "X-Request-Id"

enum {
    /* For a request's headers and the buffers of its bodies. */
    CONNECTION_MEMORY = 160 * 1024,
    /* A reply cannot be sent in the middle of a body, so the rest is read and dropped, up to this
     * much. Then the connection is closed. An upload that the handler began to read gets the larger
     * limit. */
    MAX_DROPPED_BYTES = 16 * 1024 * 1024,
    MAX_DROPPED_UPLOAD_BYTES = 1024 * 1024 * 1024,
    /* Connections past the limit, which stay just long enough to be told when to come back. */
    MAX_OVER_LIMIT = 128,
    OVER_LIMIT_IDLE_SECONDS = 2,
    /* For the handshake and the request line, and again for the headers. */
    MAX_HEAD_SECONDS = 30,
    /* A body without a credential is cut off once it is that many seconds behind this rate. */
    MIN_BYTES_PER_SECOND = 1024,
    /* Such a body must come within the deadline of its headers. */
    MAX_INLINE_BODY_BYTES = 16 * 1024,
};

struct Server {
    struct MHD_Daemon *daemon;
    RequestHandler handler;
    bool (*may_run_inline)(const Request *request, void *context);
    void *context;
    unsigned idle_seconds;
    GThreadPool *threads;
    ConnectionLimiter *limiter;
    SocketDeadlines *deadlines;
};

/* Uses the id that the client sent, if it is short and has only safe characters. */
static char *id_for(const Request *request)
{
    const char *given = request_header(request, HEADER_REQUEST_ID) ?: "";
    size_t length = strspn(given, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");

    return length > 0 && length <= 64 && !given[length]
               ? g_strdup(given)
               : g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
}

static void call_handler(const Server *server, Request *request)
{
    request->id = id_for(request);
    request->started_at_us = g_get_monotonic_time();
    request_add_header(request, HEADER_REQUEST_ID, request->id);
    log_begin_request(request->id);
    server->handler(request, server->context);
}

static void finish(Request *request)
{
    g_autofree char *method = g_strndup(request->method, 20), *path = g_strndup(request->path, 200);

    log_end_request(method, path, request->status, g_get_monotonic_time() - request->started_at_us);
    if (exchange_finish(request))
        request_free(request);
}

static void run_on_thread(void *argument, void *server)
{
    Request *request = argument;

    if (request->rest) {
        log_begin_request(request->id);
        request->rest(request->rest_argument);
    } else {
        call_handler(server, request);
    }
    finish(request);
}

static void start_thread(const Server *server, Request *request)
{
    request->has_handler = true;
    g_thread_pool_push(server->threads, request, NULL);
}

static void run_inline(const Server *server, Request *request)
{
    if (request->collected->len > 0)
        request->incoming = (Buffer){(char *)request->collected->data, request->collected->len};
    request->body_complete = request->is_inline = true;
    call_handler(server, request);
    if (request->rest) {
        request->is_inline = false;
        log_begin_request(NULL);
        start_thread(server, request);
        exchange_await_reply(request);
    } else {
        finish(request);
    }
}

static void set_idle_timeout(struct MHD_Connection *connection, unsigned seconds)
{
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static int64_t head_timeout_ms(const Server *server, bool is_over_limit)
{
    return 1000L *
           (is_over_limit ? OVER_LIMIT_IDLE_SECONDS : MIN(server->idle_seconds, MAX_HEAD_SECONDS));
}

static void restart_deadline(const Server *server, const Request *request)
{
    socket_deadlines_set(server->deadlines, request->socket,
                         deadline_after(head_timeout_ms(server, request->is_over_limit)));
}

/* Returns the deadline that the connection had. */
static Deadline clear_deadline(const Server *server, const Request *request)
{
    return socket_deadlines_set(server->deadlines, request->socket, DEADLINE_NEVER);
}

static void restart_idle_time(const Server *server, const Request *request)
{
    set_idle_timeout(request->connection,
                     request->is_over_limit ? OVER_LIMIT_IDLE_SECONDS : server->idle_seconds);
}

static enum MHD_Result send_reply(const Server *server, Request *request)
{
    if (!request->response)
        return MHD_NO;

    /* Starts the idle time afresh. A stream is quiet for as long as its command is. */
    set_idle_timeout(request->connection, 0);
    if (!request->streaming)
        restart_idle_time(server, request);
    return MHD_queue_response(request->connection, request->status, request->response);
}

static bool has_body(const Request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);

    return request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) ||
           (length && !g_str_equal(length, "0"));
}

static bool may_run_inline(const Server *server, const Request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "0";

    return server->may_run_inline && server->may_run_inline(request, server->context) &&
           !request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) &&
           !request_header(request, MHD_HTTP_HEADER_EXPECT) &&
           g_ascii_strtoull(length, NULL, 10) <= MAX_INLINE_BODY_BYTES;
}

/* Replying before the body has been read closes the connection. So that is done only for a client
 * that waits for "100 Continue". Any other client would see a reset instead of the reply. */
static enum MHD_Result begin(Server *server, Request *request)
{
    if (may_run_inline(server, request)) {
        request->collected = g_byte_array_new();
        return MHD_YES;
    }
    clear_deadline(server, request);
    start_thread(server, request);
    if (!has_body(request))
        return MHD_YES;

    exchange_await_read_or_reply(request);
    set_idle_timeout(request->connection, 0);
    if (!request->reading &&
        (request->is_bounded || request_header(request, MHD_HTTP_HEADER_EXPECT)))
        return send_reply(server, request);
    if (!request->reading || request->is_bounded)
        restart_idle_time(server, request);
    if (!request->reading || request->is_anonymous)
        restart_deadline(server, request);
    return MHD_YES;
}

/* The time that the handler spends on the bytes does not count towards the client's deadline. */
static void deliver_body(const Server *server, Request *request, const char *data, size_t length)
{
    int64_t left_ms = deadline_remaining(clear_deadline(server, request));
    int64_t earned_ms = length * 1000 / MIN_BYTES_PER_SECOND;
    int64_t most_ms = head_timeout_ms(server, request->is_over_limit);

    exchange_offer_body(request, data, length);
    if (left_ms >= 0)
        socket_deadlines_set(server->deadlines, request->socket,
                             deadline_after(MIN(left_ms + earned_ms, most_ms)));
}

/* Bytes are dropped only once the handler has replied, so its flags no longer change. */
static bool may_drop_more(const Request *request)
{
    return request->dropped <= MAX_DROPPED_BYTES || (request->reading && !request->is_bounded &&
                                                     request->dropped <= MAX_DROPPED_UPLOAD_BYTES);
}

/* SLOT holds the connection's ConnectionSlot, unless it is over the limit. Its socket is open
 * during both calls. */
static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode what)
{
    const Server *server = context;

    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        socket_deadlines_set(server->deadlines, socket_of(connection), DEADLINE_NEVER);
        g_clear_pointer((ConnectionSlot **)slot, connection_slot_release);
        return;
    }
    *slot = connection_limiter_acquire(
        server->limiter,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    if (!*slot)
        set_idle_timeout(connection, OVER_LIMIT_IDLE_SECONDS);
    socket_deadlines_set(server->deadlines, socket_of(connection),
                         deadline_after(head_timeout_ms(server, !*slot)));
}

/* Only here is the target still as it was sent. The result goes into the request's slot. */
static void *on_request_line(void *server, const char *target, struct MHD_Connection *connection)
{
    Request *request = request_new(connection, target);

    request->is_over_limit =
        !MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (request->is_over_limit)
        request_add_header(request, MHD_HTTP_HEADER_CONNECTION, "close");
    restart_deadline(server, request);
    return request;
}

static enum MHD_Result on_progress(void *server, struct MHD_Connection *connection G_GNUC_UNUSED,
                                   const char *path, const char *method,
                                   const char *version G_GNUC_UNUSED, const char *data,
                                   size_t *length, void **slot)
{
    Request *request = *slot;

    if (!request->method) {
        request_take_head(request, method, path);
        return begin(server, request);
    }
    if (*length > 0) {
        if (request->collected)
            g_byte_array_append(request->collected, (const guint8 *)data, *length);
        else
            deliver_body(server, request, data, *length);
        *length = 0;
        return may_drop_more(request) ? MHD_YES : MHD_NO;
    }
    clear_deadline(server, request);
    if (request->collected)
        run_inline(server, request);
    else
        exchange_await_reply(request);
    return send_reply(server, request);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode how G_GNUC_UNUSED)
{
    const Server *server = context;
    Request *request = g_steal_pointer(slot);

    if (!request || !exchange_abandon(request))
        return;
    request_free(request);
    set_idle_timeout(connection, server->idle_seconds);
    socket_deadlines_set(server->deadlines, socket_of(connection),
                         deadline_after(server->idle_seconds * 1000L));
}

static bool read_pem(const char *path, char **text, GError **error)
{
    return !path || g_file_get_contents(path, text, NULL, error);
}

Server *server_start(int listener, const ServerOptions *options, RequestHandler handler,
                     void *context, GError **error)
{
    char *certificate = NULL, *key = NULL; /* the library keeps them */

    if (!read_pem(options->tls_certificate, &certificate, error) ||
        !read_pem(options->tls_key, &key, error))
        return NULL;

    unsigned per_address = (options->max_connections + 1) / 2;
    Server *server = g_new(Server, 1);
    *server = (Server){NULL,
                       handler,
                       options->may_run_inline,
                       context,
                       options->idle_seconds,
                       g_thread_pool_new(run_on_thread, server, -1, FALSE, NULL),
                       connection_limiter_new(options->max_connections, per_address),
                       socket_deadlines_new()};

    struct MHD_OptionItem items[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, options->max_connections + MAX_OVER_LIMIT, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, per_address + MAX_OVER_LIMIT / 2, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, options->idle_seconds, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_request_line, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, server},
        {key ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                     MHD_USE_POLL | MHD_USE_ITC | MHD_ALLOW_UPGRADE | (key ? MHD_USE_TLS : 0);

    server->daemon = MHD_start_daemon(flags | (listener < 0 ? MHD_USE_NO_LISTEN_SOCKET : 0), 0,
                                      NULL, NULL, on_progress, server, MHD_OPTION_ARRAY,
                                      items + (listener < 0), MHD_OPTION_END);
    if (server->daemon)
        return server;
    if (key)
        fail(error, ERROR_INVALID, "%s and %s are not a certificate and its key in PEM format",
             options->tls_certificate, options->tls_key);
    else
        fail_errno(error, "cannot start the HTTP server");
    return NULL;
}

bool server_add_connection(Server *server, int socket)
{
    struct sockaddr peer = {.sa_family = AF_UNIX};

    return MHD_add_connection(server->daemon, socket, &peer, sizeof peer) == MHD_YES;
}
