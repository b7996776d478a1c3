/* A sandbox as the control API shows it. */
#pragma once

#include "daemon/e2b/routes.h"

/* An item of a list. It holds no token. */
json_object *describe_listed(const SandboxRow *row);

/* That, with all that a client needs to reach the sandbox. */
json_object *describe_in_full(const E2bContext *context, Sandbox *sandbox);
