#include "helpers/egress/connection.h"

#include <sys/socket.h>

Connection *connection_new(json_object *spec, const int sockets[SOCKET_COUNT], TrustStore *trust)
{
    Connection connection = {
        .spec = spec,
        .guest = peer_of("the guest", sockets[SOCKET_GUEST], sockets[SOCKET_REPORTS]),
        .upstream = peer_of("the upstream", sockets[SOCKET_UPSTREAM], sockets[SOCKET_REPORTS]),
        .trust = trust,
    };

    memcpy(connection.sockets, sockets, sizeof connection.sockets);
    return g_memdup2(&connection, sizeof connection);
}

static void report(const Connection *connection, const char *state, const char *detail)
{
    auto_json json_object *message = json_object_new_object();

    message_set_string(message, "is", state);
    message_set_string(message, "detail", detail);
    proxy_message_send(connection->sockets[SOCKET_REPORTS], message, NULL);
}

void connection_close(Connection *connection)
{
    /* An upstream must not take a cut upload for a whole one. */
    if (connection->has_fault)
        setsockopt(connection->upstream.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    report(connection, "closed", NULL);
    proxy_close_sockets(connection->sockets);
    peer_clear(&connection->guest);
    peer_clear(&connection->upstream);
    g_clear_pointer(&connection->identity, gnutls_certificate_free_credentials);
    json_object_put(connection->spec);
    g_free(connection);
}

void connection_report_fault(Connection *connection, const GError *fault)
{
    bool refused = error_is(fault, ERROR_DENIED) || error_is(fault, ERROR_INVALID);
    g_autofree char *detail = g_utf8_make_valid(fault->message, -1);

    if (g_atomic_int_compare_and_exchange(&connection->has_fault, false, true))
        report(connection, refused ? "refused" : "broken", detail);
}

void connection_abort(Connection *connection, const GError *fault)
{
    connection_report_fault(connection, fault);
    shutdown(connection->sockets[SOCKET_REPORTS], SHUT_RD);
}

void connection_finish_guest(Connection *connection)
{
    report(connection, "finished", NULL);
    peer_finish(&connection->guest);
}

GThread *connection_start_thread(Connection *connection, GThreadFunc run, void *argument)
{
    g_autoptr(GError) error = NULL;
    GThread *thread = g_thread_try_new("inbound", run, argument, &error);

    if (!thread)
        connection_abort(connection, error);
    return thread;
}
