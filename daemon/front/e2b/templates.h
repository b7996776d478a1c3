/* What the routes for templates and for their builds share. A template's id is its name. */
#pragma once

#include "daemon/front/e2b/routes.h"

/* Adds ID as the member `buildID`, in the form of a UUID. */
void e2b_set_build_id(json_object *object, const char *id);

/* Adds the members by which the clients know the template NAME. */
void e2b_set_template_names(json_object *object, const char *name, bool is_public);

/* Adds an array of the strings TEXTS as KEY. */
void e2b_set_texts(json_object *object, const char *key, const char *const *texts);
