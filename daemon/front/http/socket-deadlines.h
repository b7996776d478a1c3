/*
 * Shuts down sockets at their deadlines, from a thread of its own. libmicrohttpd's time-out starts
 * afresh with each byte, so it never ends a client that trickles. Any thread may call.
 */
#pragma once

#include "common/deadline.h"

typedef struct SocketDeadlines SocketDeadlines;

SocketDeadlines *socket_deadlines_new(void);

/* Replaces the deadline of SOCKET, and returns the one that it had. Set DEADLINE_NEVER before the
 * socket is closed. */
Deadline socket_deadlines_set(SocketDeadlines *deadlines, int socket, Deadline deadline);
