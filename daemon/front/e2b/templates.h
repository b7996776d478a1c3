/* The routes for templates and their builds. A template's id is its name. */
#pragma once

#include "daemon/front/e2b/routes.h"

E2bHandler e2b_list_templates, e2b_template_info, e2b_delete_template;

E2bHandler e2b_list_tags, e2b_assign_tags, e2b_remove_tags;

E2bHandler e2b_request_build, e2b_start_build, e2b_build_status;

/* The second checks the first one's URL itself, and takes the pass. */
E2bHandler e2b_link_files, e2b_store_files;

/* Adds ID as the member `buildID`, in the form of a UUID. */
void e2b_set_build_id(json_object *object, const char *id);

/* Adds the members by which the clients know the template NAME. */
void e2b_set_template_names(json_object *object, const char *name, bool is_public);

/* Adds an array of the strings TEXTS as KEY. */
void e2b_set_texts(json_object *object, const char *key, const char *const *texts);
