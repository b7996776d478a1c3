/* E2B's `network.rules`: {HOST: [{"transform": {"headers": {NAME: TEXT}}}]}. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

/* From the object `network`, which may be NULL, makes header rules as in secret/grants.h. *RULES
 * is the caller's, or NULL if there are none. */
bool transforms_read(json_object *network, json_object **rules, GError **error);
