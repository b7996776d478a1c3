#include "helpers/egress/relay.h"

#include "helpers/egress/opening.h"

static bool fail_as(const GError *cause, GError **error)
{
    g_propagate_error(error, g_error_copy(cause));
    return false;
}

static bool await_either(const Connection *connection, GError **error)
{
    Peer *peers[] = {connection->guest, connection->upstream};

    return peers_wait(peers, connection->upstream ? 2 : 1, DEADLINE_NEVER, error);
}

static void receive_for(Peer *from, const Peer *to)
{
    if (from->received.length < PEER_BUFFER_BYTES && peer_backlog(to) == 0)
        peer_receive(from);
}

/* Returns whether all that FROM will ever send has left. */
static bool pass_received(Peer *from, Peer *to)
{
    byte_queue_move(&to->unsent, &from->received);
    peer_flush(to);
    return from->has_ended && peer_backlog(to) == 0;
}

static bool answers_as_web_server(const Connection *connection)
{
    const ByteQueue *received = &connection->upstream->received;

    return !connection->upstream_has_spoken &&
           opening_is_web_server(byte_queue_data(received), received->length);
}

static bool pass_inbound(Connection *connection, GError **error)
{
    Peer *guest = connection->guest, *upstream = connection->upstream;

    connection->upstream_has_spoken |= upstream->received.length > 0;
    if (pass_received(upstream, guest)) {
        if (upstream->read_error)
            return fail_as(upstream->read_error, error);
        connection_finish_guest(connection);
    }
    return !guest->write_error || fail_as(guest->write_error, error);
}

/* An upstream that has stopped reading may have sent a reason, which must still reach the guest. */
static bool pass_outbound(Connection *connection, GError **error)
{
    Peer *guest = connection->guest, *upstream = connection->upstream;

    if (upstream->write_error) {
        connection_report_fault(connection, upstream->write_error);
        return true;
    }
    receive_for(guest, upstream);
    if (guest->read_error)
        return fail_as(guest->read_error, error);
    if (pass_received(guest, upstream))
        peer_finish(upstream);
    return true;
}

bool relay(Connection *connection, bool refuses_web, GError **error)
{
    Peer *guest = connection->guest, *upstream = connection->upstream;

    do {
        receive_for(upstream, guest);
        if (refuses_web && answers_as_web_server(connection))
            return fail(error, ERROR_DENIED,
                        "%s is a web server, and the guest began with neither HTTP nor TLS",
                        connection->origin.host);
        if (!pass_inbound(connection, error) || !pass_outbound(connection, error))
            return false;
        if (guest->has_finished && upstream->has_finished)
            return !upstream->write_error || fail_as(upstream->write_error, error);
    } while (await_either(connection, error));
    return false;
}

static bool has_stopped_waiting(const Connection *connection)
{
    const Peer *upstream = connection->upstream;
    const ByteQueue *said = &upstream->received;

    if (!upstream->has_ended)
        return false;
    if (connection->guest->received.length > 0)
        return said->length == 0 && !upstream->read_error;
    return said->length > 0 ? opening_is_timeout(byte_queue_data(said), said->length)
                            : !peer_has_rejected(upstream);
}

/* A web server's failure is left for the first request to find, so that its reply can tell of it.
 * But if it has only stopped waiting, the client must know, and use another connection. */
static bool pass_greeting(Connection *connection, GError **error)
{
    Peer *upstream = connection->upstream;

    peer_flush(upstream);
    receive_for(upstream, connection->guest);
    if (!connection->http_only && !answers_as_web_server(connection))
        return pass_inbound(connection, error);
    if (has_stopped_waiting(connection)) {
        byte_queue_clear(&upstream->received);
        connection_finish_guest(connection);
    }
    return true;
}

bool relay_greeting(Connection *connection, size_t count, GError **error)
{
    Peer *guest = connection->guest;

    do {
        peer_flush(guest);
        peer_receive(guest);
        if (guest->read_error)
            return fail_as(guest->read_error, error);
        if (guest->received.length > count || guest->has_ended)
            return true;
        if (!connection->upstream_failure && !pass_greeting(connection, error))
            return false;
    } while (await_either(connection, error));
    return false;
}
