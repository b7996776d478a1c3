/*
 * Shuts down sockets at their deadlines, from a thread of its own. libmicrohttpd's time-out starts
 * afresh with each byte, so it never ends a client that trickles. Any thread may call.
 */
#pragma once

#include "common/deadline.h"

typedef struct Watchdog Watchdog;

Watchdog *watchdog_new(void);

/* Replaces the deadline of SOCKET, and returns the one that it had. Set DEADLINE_NEVER before the
 * socket is closed. */
Deadline watchdog_set(Watchdog *watchdog, int socket, Deadline deadline);
