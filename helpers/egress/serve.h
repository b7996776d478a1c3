/* Decides whether to relay, intercept or refuse a connection, from its spec and its first bytes. */
#pragma once

#include "helpers/egress/connection.h"

/* Returns when both directions have ended, or a fault has been reported. */
void serve(Connection *connection);
