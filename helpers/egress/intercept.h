/* Relays HTTP between a guest and its upstream. It checks each request, adds secrets to it, and
 * masks their values in the reply. */
#pragma once

#include "helpers/egress/connection.h"

/* Any TLS has been started on both sides. Returns when both directions have ended. */
bool intercept(Connection *connection, HttpVersions guest_speaks, GError **error);
