#include "helpers/egress/upstream.h"

static bool is_port_of_https(unsigned port)
{
    return port == 443 || port == 8443;
}

static bool shake_hands(Connection *connection, HttpVersions offer, AlpnAnswer *answer,
                        GError **error)
{
    connection->upstream_has_tls = true;
    return tls_connect(connection->upstream, connection->origin.host, connection->proxy->trust,
                       offer, answer, error);
}

/* Ends the present connection as politely as a server could wish, and makes a new one. */
static bool start_over(Connection *connection)
{
    if (connection->upstream)
        peer_finish(connection->upstream);
    g_clear_error(&connection->upstream_failure);
    return connection_redial(connection, &connection->upstream_failure);
}

/* HTTP/2 cannot carry an upgrade, so a guest with HTTP/1 gets it only where there is no choice. */
void upstream_start_tls(Connection *connection, HttpVersions wanted)
{
    GError **failure = &connection->upstream_failure;
    AlpnAnswer answer;

    if (!shake_hands(connection, wanted | HTTP_1, &answer, failure) && answer == ALPN_DECLINED &&
        !(wanted & HTTP_2) && connection->dials && start_over(connection))
        shake_hands(connection, HTTP_2, &answer, failure);
}

/* Some web servers know no ALPN. On HTTPS's ports, a server is taken for one unless it declines. */
bool upstream_probe(Connection *connection)
{
    AlpnAnswer answer;

    shake_hands(connection, HTTP_1 | HTTP_2, &answer, &connection->upstream_failure);
    if (answer == ALPN_DECLINED ||
        (answer == ALPN_IGNORED && !is_port_of_https(connection->origin.port))) {
        connection->upstream_has_tls = false;
        start_over(connection);
        return false;
    }
    if (!connection->upstream_failure && tls_agreed_version(connection->upstream) == HTTP_2 &&
        connection->dials && start_over(connection))
        upstream_start_tls(connection, HTTP_1);
    return true;
}

bool upstream_reopen(Connection *connection, GError **error)
{
    AlpnAnswer answer;

    if (!connection_redial(connection, error))
        return false;
    if (!connection->upstream_has_tls || shake_hands(connection, HTTP_1, &answer, error))
        return true;
    g_clear_pointer(&connection->upstream, peer_free);
    return false;
}
