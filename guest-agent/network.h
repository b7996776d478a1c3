/*
 * Gives the guest's programs outbound connections, with no proxy settings. Nothing here enforces a
 * rule: the host does that.
 *
 * Every packet for the outside comes to the agent. A DNS query for a name that the host allows is
 * answered with a fake IP address. The first packet of a TCP connection waits while the host
 * connects, and is then either refused, or handed back so that it reaches a socket of the agent's.
 * So connect() succeeds and fails as it would on a real network.
 */
#pragma once

#include "proto/link.h"

typedef struct Network Network;

/* A failure ends the guest. */
Network *network_start(void);

/* The link to ask the host on from now on. Does not block. */
void network_use_link(Network *network, Link *link);
