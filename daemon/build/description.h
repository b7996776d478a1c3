/* Converts between a template's description and a container image's configuration. Both are
 * untrusted. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

/* The configuration of a stage that starts from a template with that DESCRIPTION. */
json_object *description_to_configuration(json_object *description);

/* Builds a new template's description from the BASE template's description, then CONFIGURATION, and
 * then the members in ASKED. An empty member in ASKED removes that member. Each argument may be
 * NULL. */
json_object *description_make(json_object *base, json_object *configuration, json_object *asked,
                              GError **error);
