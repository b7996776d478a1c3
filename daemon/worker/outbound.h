/*
 * Lets workers answer a sandbox's HTTP requests to chosen hosts. The network's service routes the
 * connections: see service/network/outbound-routes.h. Any thread may call.
 */
#pragma once

#include "daemon/service/network/sandbox-egress.h"

/* Add it before the services that look at a new row's `outbound`. */
void outbound_service_add(Sandboxes *sandboxes);

/* The `ask_worker` of the NetworkOptions. */
ForwardOutcome outbound_ask_worker(void *sandbox, const WorkerRequest *request, GError **error);
