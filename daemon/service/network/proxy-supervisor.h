/* Keeps the process hutch-egress running. Any thread may call. */
#pragma once

#include "daemon/privsep/privileged.h"
#include "helpers/egress/protocol.h"

typedef struct ProxySupervisor ProxySupervisor;

/* Returns once the first process is confined and ready. */
ProxySupervisor *proxy_supervisor_start(Privileged *privileged, GError **error);

/* Sends the description of a connection, and copies of its sockets. Waits briefly for a restart. */
bool proxy_supervisor_send(ProxySupervisor *supervisor, json_object *spec,
                           const int sockets[SOCKET_COUNT], GError **error);
