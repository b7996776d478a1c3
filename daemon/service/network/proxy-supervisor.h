/* Keeps the process hutch-egress running, for gateway.c. Any thread may call. */
#pragma once

#include "daemon/privsep/privileged.h"
#include "helpers/egress/protocol.h"

typedef struct ProxySupervisor ProxySupervisor;

/* Returns once the first process is confined and ready. */
ProxySupervisor *proxy_supervisor_start(Privileged *privileged, GError **error);

/* Sends a passage's terms, and copies of its sockets. Waits briefly for a restart. */
bool proxy_supervisor_send(ProxySupervisor *supervisor, json_object *terms,
                           const int sockets[SOCKET_COUNT], GError **error);
