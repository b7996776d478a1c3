/* Between a template's description and a container image's configuration. Both may be hostile. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

/* The configuration of a stage that starts from a template with that DESCRIPTION. */
json_object *description_to_configuration(json_object *description);

/* Describes a new template: the BASE template's description, then the CONFIGURATION, and then the
 * members that were ASKED for. An empty one of those removes its namesake. Each may be NULL. */
json_object *description_make(json_object *base, json_object *configuration, json_object *asked,
                              GError **error);
