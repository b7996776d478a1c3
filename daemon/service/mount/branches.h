/* Finding the branches of sandboxes. A sandbox stays on one branch of each workspace for life. */
#pragma once

#include "daemon/service/mount/mounts.h"

/* A reference to the branch of WORKSPACE that REFERENCE names: "main", a sandbox, or the start of
 * the id of one that is long gone. */
Workspace *sandboxes_find_branch(Sandboxes *sandboxes, Workspace *workspace, const Author *caller,
                                 const char *reference, GError **error);

/* These two return an array that holds a reference to what a sandbox has, or had, of each of its
 * workspaces. The second is for one whose record is gone, and takes the start of its id. */
GPtrArray *sandbox_list_branches(Sandbox *sandbox, GError **error);
GPtrArray *sandboxes_recall_branches(Sandboxes *sandboxes, const Author *caller, const char *prefix,
                                     GError **error);
