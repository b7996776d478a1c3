/*
 * Serves one of an isolate's connections to its HTTP proxy. That carries requests for any URLs, one
 * after another, or else one CONNECT. Only the URL says where a request goes.
 *
 * A failure is a reply with PROXY_ERROR_HEADER, for which the shim makes fetch() reject.
 */
#include "daemon/service/network/sandbox-egress-private.h"
#include "daemon/service/network/socket-stream.h"
#include "daemon/service/network/url.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum {
    SWEEP_INTERVAL_MS = 1000,
    /* An engine serves only so many connections at once, and idle ones must not hold the rest up.
     */
    MAX_KEPT_CLIENTS = 64,
};

typedef struct {
    SandboxEgress *sandbox;
    int socket;
    Forwarder *forwarder;

    /* While a request is served. */
    Connection *connection;
    SocketStream upstream;
    const char *unread; /* what the limit on bandwidth has held back */
    size_t unread_length;
    atomic_bool is_cancelled;
} Client;

/* The connection as an HttpServer */

static bool fail_cut(GError **error)
{
    return fail(error, ERROR_CANCELLED, "the connection was cut, since the rules have changed");
}

/* Only an end that the upstream made may end a body. */
static gssize fill(Client *client, GError **error)
{
    Connection *connection = client->connection;
    gssize length = socket_stream_read((const void **)&client->unread, &client->upstream, error);

    client->unread_length = MAX(0, length);
    if (length != 0 || proxy_connection_ended_cleanly(connection->proxied))
        return length;
    if (connection_is_cut(connection))
        fail_cut(error);
    else
        fail(error, ERROR_FAILED, "the connection was reset");
    return -1;
}

static gssize read_upstream(const void **data, void *context, GError **error)
{
    Client *client = context;
    gssize length = (gssize)client->unread_length ?: fill(client, error);

    if (length <= 0)
        return length;
    if ((length = connection_admit(TO_STREAM, length, client->connection)) < 0) {
        fail_cut(error);
        return -1;
    }
    *data = client->unread;
    client->unread += length;
    client->unread_length -= length;
    return length;
}

static bool write_upstream(const void *data, size_t length, void *context, GError **error)
{
    Client *client = context;

    for (ssize_t part; length > 0; data = (const char *)data + part, length -= part) {
        if ((part = connection_admit(TO_SOCKET, length, client->connection)) < 0)
            return fail_cut(error);
        if (!socket_stream_write(data, part, &client->upstream, error))
            return false;
    }
    return true;
}

static void finish_upstream(void *client)
{
    shutdown(((Client *)client)->upstream.socket, SHUT_WR);
}

static void cancel_upstream(void *context)
{
    Client *client = context;

    client->is_cancelled = true;
    shutdown(client->upstream.socket, SHUT_RDWR);
}

/* hutch-egress's own replies already have the header that marks them. */
static HttpServer use_connection(Client *client, Connection *connection)
{
    client->connection = connection;
    client->upstream.socket = proxy_connection_socket(connection->proxied);
    client->upstream.cancel_fd = client->socket;
    client->upstream.linger_ms = connection->payload == CARRIES_BYTES ? CONNECTION_LINGER_MS : 0;
    client->unread_length = 0;
    client->is_cancelled = false;
    return (HttpServer){read_upstream,   write_upstream, finish_upstream,
                        cancel_upstream, NULL,           client};
}

/* Requests */

/* The client's socket is readable while a body waits, so dialling watches it through an epoll,
 * which is readable only after a hang-up. */
static Connection *open_connection(const Client *client, ConnectionSpec spec, GError **error)
{
    auto_fd int hang_up = epoll_create1(EPOLL_CLOEXEC);

    epoll_ctl(hang_up, EPOLL_CTL_ADD, client->socket, &(struct epoll_event){0});
    spec.cancel_fd = hang_up;
    sandbox_egress_await_turn(client->sandbox);
    return connection_open(client->sandbox, &spec, error);
}

/* Turns REQUEST into one for the server that its URL names. */
static bool read_url(HttpHead *request, ConnectionSpec *spec, GError **error)
{
    bool tls;

    if (!url_take_origin(request->target, &spec->destination, &tls, error))
        return false;
    url_set_host(request->headers, &spec->destination, tls);
    spec->payload = tls ? CARRIES_HTTPS : CARRIES_HTTP;
    return true;
}

/* Takes CONNECTION. */
static ForwardOutcome forward(Client *client, Connection *connection, GError **error)
{
    HttpServer server = use_connection(client, connection);
    ForwardOutcome outcome = forwarder_forward(client->forwarder, &server, error);

    if (outcome == FORWARD_UNANSWERED)
        fail_within(error, "no reply from %s", connection->plan.destination.host);
    if (outcome == FORWARD_REUSABLE && client->unread_length == 0)
        connection_put_idle(connection, client);
    else if ((outcome == FORWARD_REUSABLE || outcome == FORWARD_DONE) && !client->is_cancelled)
        connection_retire(connection);
    else
        connection_close(connection, false);
    return outcome;
}

static bool may_repeat(const HttpHead *request)
{
    static const char *const safe[] = {"GET", "HEAD", "OPTIONS", NULL};

    return request->body == BODY_NONE && g_strv_contains(safe, request->method);
}

/* A server may close an idle connection just as it is used again. */
static bool serve_fetch(Client *client, HttpHead *request, GError **error)
{
    ConnectionSpec spec = {0};

    if (!read_url(request, &spec, error))
        return false;

    Connection *connection = idle_connections_take(client->sandbox, &spec);
    if (connection) {
        if (forward(client, connection, error) != FORWARD_UNANSWERED)
            return true;
        if (!may_repeat(request) || error_is(*error, ERROR_CANCELLED))
            return false;
        g_clear_error(error);
    }
    connection = open_connection(client, spec, error);
    return connection && forward(client, connection, error) != FORWARD_UNANSWERED;
}

static bool serve_connect(Client *client, const HttpHead *request, GError **error)
{
    ConnectionSpec spec = {.payload = CARRIES_BYTES};
    Connection *connection =
        url_read_authority(request->target->str, ANY_PORT, &spec.destination, error)
            ? open_connection(client, spec, error)
            : NULL;

    if (!connection)
        return false;

    HttpServer server = use_connection(client, connection);
    connection_close(connection, forwarder_tunnel(client->forwarder, &server));
    return true;
}

static HttpHead *await_request(Client *client)
{
    for (int wait_ms = SWEEP_INTERVAL_MS; !forwarder_await(client->forwarder, wait_ms);)
        wait_ms = idle_connections_sweep(client->sandbox, client, false) ? SWEEP_INTERVAL_MS : -1;
    return forwarder_next(client->forwarder);
}

void engine_egress_serve(int socket, void *context)
{
    SandboxEgress *sandbox = context;
    g_autoptr(Forwarder) forwarder = forwarder_new(socket);
    Client client = {.sandbox = sandbox, .socket = socket, .forwarder = forwarder};
    bool is_kept = g_atomic_int_add(&sandbox->engine_clients, 1) < MAX_KEPT_CLIENTS;

    for (HttpHead *request; (request = await_request(&client));) {
        g_autoptr(GError) error = NULL;

        request->keeps_alive &= is_kept;
        if (!(g_str_equal(request->method, "CONNECT") ? serve_connect(&client, request, &error)
                                                      : serve_fetch(&client, request, &error)))
            forwarder_refuse(forwarder, error->message);
    }
    idle_connections_sweep(sandbox, &client, true);
    g_atomic_int_add(&sandbox->engine_clients, -1);
}
