/* E2B's options that hutch does not support. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

/* Fails with ERROR_UNSUPPORTED, and names the feature, if a member of OPTIONS asks for one. A value
 * that asks for what hutch does anyway, such as an empty list, passes. */
bool check_options_supported(json_object *options, GError **error);
