/*
 * The machines that isolates make through env.SANDBOXES. Any thread may call.
 *
 * Code in an isolate is not trusted, so such a machine gets nothing that the isolate lacks. Its
 * row names its CONTROLLER: "worker/ID" if a worker's isolate made it, and otherwise "isolate/ID".
 */
#pragma once

#include "daemon/service/sandbox-api.h"

enum {
    MAX_MACHINES_PER_ISOLATE = 16,
    MAX_MACHINES_PER_WORKER = 256,
};

/* Add it after the services that give a sandbox its network, secrets and workspaces. */
void controlled_service_add(Sandboxes *sandboxes);

/* An array that holds a reference to each live machine of the isolate's controller, oldest first.
 */
GPtrArray *controlled_list(Sandboxes *sandboxes, const SandboxRow *isolate);

/* REFERENCE is a whole id, or a name as the isolate gave it. The machine may have ended. */
Sandbox *controlled_find(Sandboxes *sandboxes, const SandboxRow *isolate, const char *reference,
                         GError **error);
