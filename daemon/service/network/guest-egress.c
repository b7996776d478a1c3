/* Serves one request of a guest: a name lookup, or a connection until it closes. */
#include "daemon/service/network/sandbox-egress-private.h"

static bool ended_in_order(void *connection)
{
    return proxy_connection_ended_cleanly(((Connection *)connection)->proxied);
}

/* Returns whether both sides closed the connection cleanly. */
static bool relay_bytes(Connection *connection)
{
    Relay relay = {.stream = connection->outbound->stream,
                   .socket = proxy_connection_socket(connection->proxied),
                   .linger_ms = CONNECTION_LINGER_MS,
                   .admit = connection_admit,
                   .ended_in_order = ended_in_order,
                   .context = connection};

    return outbound_answer(connection->outbound, NULL) && relay_run(&relay);
}

/* Until it has its answer, the stream becomes readable only if the request is cancelled. */
static bool serve_request(SandboxEgress *sandbox, Outbound *outbound, GError **error)
{
    ConnectionSpec spec = {outbound, CARRIES_BYTES, .cancel_fd = -1};

    if (!destination_parse(outbound->host, outbound->port, &spec.destination, error))
        return false;
    if (!outbound->connects)
        return sandbox_egress_look_up(sandbox, &spec.destination, error) &&
               outbound_answer(outbound, NULL);
    spec.cancel_fd = stream_poll_fd(outbound->stream);

    Connection *connection = connection_open(sandbox, &spec, error);
    if (connection)
        connection_close(connection, relay_bytes(connection));
    return connection != NULL;
}

void guest_egress_serve(Stream *stream, void *sandbox)
{
    g_auto(Outbound) outbound = {0};
    g_autoptr(GError) error = NULL;

    /* The link holds only so many streams, so a guest that asks too fast is made to wait. */
    sandbox_egress_await_turn(sandbox);
    if (outbound_read(&outbound, stream, &error))
        serve_request(sandbox, &outbound, &error);
    if (error)
        outbound_answer(&outbound, error);
}
