/* Prepares a connection's `upstream` for requests. A failure is kept in `upstream_failure`, so that
 * the guest's program gets it as a reply, which it is likely to show to its user. */
#pragma once

#include "helpers/egress/connection.h"

/* Starts TLS for a guest that speaks those versions. The upstream may agree on another. */
void upstream_start_tls(Connection *connection, HttpVersions wanted);

/* For a guest that offers no HTTP: asks the server, by a handshake without data, whether it is a
 * web server. If so, or if it cannot be asked, this does as upstream_start_tls(). If not, it
 * returns false and leaves a new connection without TLS, or else a failure. */
bool upstream_probe(Connection *connection);

/* Replaces it with a new connection for HTTP/1, which has TLS if the first had. */
bool upstream_reopen(Connection *connection, GError **error);
