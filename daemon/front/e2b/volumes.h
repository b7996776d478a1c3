/* E2B's volumes, which are workspaces. */
#pragma once

#include "daemon/front/e2b/routes.h"
#include "daemon/service/mount/mounts.h"

/* For the routes beneath /volumecontent. Their token opens one volume, with the grants of the key
 * that fetched it, for as long as that key lasts. Gives the context its pass and its actor. */
bool e2b_admit_to_volume(E2bContext *context, GError **error);

/* The volume that the route's star names, by its id alone, and in *CALLER who is asking. */
Workspace *e2b_find_volume(const E2bContext *context, Author *caller, GError **error);

E2bHandler e2b_create_volume, e2b_list_volumes, e2b_get_volume, e2b_delete_volume;

E2bHandler e2b_volume_stat, e2b_volume_update, e2b_volume_remove, e2b_volume_list, e2b_volume_mkdir,
    e2b_volume_read, e2b_volume_write;
