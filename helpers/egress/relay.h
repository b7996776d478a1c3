/* Passes bytes between the guest and the upstream, unchanged. */
#pragma once

#include "helpers/egress/connection.h"

/* Returns when both directions have ended. With REFUSES_WEB, it fails if the upstream answers as a
 * web server, which has then found a request or a handshake where none was seen. */
bool relay(Connection *connection, bool refuses_web, GError **error);

/* Waits until the guest has sent more than COUNT bytes, or has ended. In some protocols the server
 * speaks first, so its bytes are passed on meanwhile, unless they are a web server's. */
bool relay_greeting(Connection *connection, size_t count, GError **error);
