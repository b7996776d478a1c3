/* The one way by which a request, in either version of HTTP, gets to an upstream. */
#pragma once

#include "helpers/egress/connection.h"
#include "helpers/egress/exchange.h"

/* Checks the request's name, asks hutchd about it, and adds its secrets. MASKS has every value that
 * the connection has known, and gets the new ones. Returns false if the exchange has been answered
 * instead. */
bool admit(Connection *connection, Exchange *exchange, Masks *masks);
