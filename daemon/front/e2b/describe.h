/* A sandbox as the control API shows it. */
#pragma once

#include "daemon/front/e2b/routes.h"

/* An item of a list. It holds no token. */
json_object *describe_listed(const SandboxRow *row);

/* That, with all that the caller's key needs to reach the sandbox, or NULL. */
json_object *describe_in_full(const Context *context, Sandbox *sandbox, GError **error);
