/* What the daemon says of a sandbox's workspaces when a command ends. */
#pragma once

#include "common/message.h"

#include <glib.h>

/* Shows the `notices` of ANSWER on standard error. If one is a failure and the work otherwise
 * SUCCEEDED, that notice becomes the error. */
bool notices_show(json_object *answer, bool succeeded, GError **error);
