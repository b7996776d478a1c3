/* E2B's network options, as a policy and back. */
#pragma once

#include "daemon/front/e2b/routes.h"

/* From a request's `network`, which may be NULL. HAS_INTERNET stands for `allow_internet_access`.
 */
Policy *network_policy(const E2bContext *context, json_object *options, bool has_internet,
                       GError **error);

/* Adds to a sandbox's description. */
void network_describe(const SandboxRow *row, json_object *reply);
