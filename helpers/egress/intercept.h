/* Relays HTTP between a guest and a host that has secrets. It adds the secrets to requests, and
 * masks their values in replies. */
#pragma once

#include "helpers/egress/connection.h"

/* With TLS on both sides, or on neither. Returns when both directions have ended. */
void intercept_http(Connection *connection, bool tls);
