#include "helpers/egress/serve.h"

#include "helpers/egress/hello.h"
#include "helpers/egress/host-check.h"
#include "helpers/egress/intercept.h"

#include <poll.h>
#include <unistd.h>

/* The bytes that it reads are put back, to be read again. */
static FirstBytes examine(Connection *connection, GError **error)
{
    bool checks_name = message_bool(connection->spec, "checks_name", true);
    const char *host = message_string(connection->spec, "host", "");
    g_autoptr(GByteArray) seen = g_byte_array_new();
    FirstBytes first_bytes =
        hello_examine(peer_read, &connection->guest, checks_name ? host : NULL, seen, error);

    g_byte_array_prepend(connection->guest.unread, seen->data, seen->len);
    return first_bytes;
}

static void *relay_inbound(void *argument)
{
    Connection *connection = argument;
    g_autoptr(GError) error = NULL;

    if (peer_pump(&connection->upstream, peer_write, &connection->guest, &error))
        connection_finish_guest(connection);
    else
        connection_abort(connection, error);
    return NULL;
}

static bool pump_outbound(Connection *connection, bool examines, GError **error)
{
    Origin origin = {message_string(connection->spec, "host", ""),
                     message_int(connection->spec, "port", 0), false};

    if (!examines)
        return peer_pump(&connection->guest, peer_write, &connection->upstream, error);
    return examine(connection, error) != FIRST_BYTES_FAILED &&
           host_check_pump(&connection->guest, &connection->upstream, &origin, error);
}

/* An upstream that has stopped reading may have sent a reason, which must still reach the guest. */
static void relay_outbound(Connection *connection, bool examines)
{
    g_autoptr(GError) error = NULL;

    if (pump_outbound(connection, examines, &error))
        peer_finish(&connection->upstream);
    else if (connection->upstream.write_failed)
        connection_report_fault(connection, error);
    else
        connection_abort(connection, error);
}

/* The upstream's bytes flow from the start, as in some protocols the server speaks first. */
static void relay(Connection *connection, bool examines)
{
    GThread *inbound = connection_start_thread(connection, relay_inbound, connection);

    if (inbound) {
        relay_outbound(connection, examines);
        g_thread_join(inbound);
    }
}

static bool guest_speaks_first(const Connection *connection)
{
    struct pollfd waits[] = {
        {connection->guest.fd, POLLIN, 0},
        {connection->upstream.fd, POLLIN, 0},
        {connection->guest.stop_fd, POLLIN, 0},
    };

    return TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) > 0 && waits[0].revents;
}

void serve(Connection *connection)
{
    g_autoptr(GError) error = NULL;

    if (connection->sockets[SOCKET_QUESTIONS] < 0 || !guest_speaks_first(connection)) {
        relay(connection, message_bool(connection->spec, "checks_name", true));
        return;
    }

    FirstBytes first_bytes = examine(connection, &error);
    bool cleartext = message_bool(connection->spec, "cleartext", false);
    if (first_bytes == FIRST_BYTES_OTHER && !cleartext && connection->guest.unread->len > 0)
        fail(&error, ERROR_DENIED, "this port of a secret's host takes only TLS");
    if (error)
        connection_abort(connection, error);
    else if (first_bytes == FIRST_BYTES_TLS &&
             message_string(connection->spec, "certificate", NULL))
        intercept_http(connection, true);
    else if (first_bytes == FIRST_BYTES_OTHER && cleartext)
        intercept_http(connection, false);
    else
        relay(connection, false);
}
