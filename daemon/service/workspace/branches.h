/*
 * Branches: private lines of versions within one workspace. Any thread may call.
 *
 * A branch is a Workspace too, so whatever reads or changes a workspace does the same to a branch.
 * It shares all but its versions with the workspace itself, which is called "main" here. Its first
 * version is the one that it was made from, and has the same number.
 *
 * Where a function takes a WORKSPACE, any of its branches will do.
 */
#pragma once

#include "daemon/service/workspace/workspaces.h"

#define MAIN_BRANCH "main"

/* The id of the sandbox for which it was made, or NULL for main. */
const char *workspace_branch_id(const Workspace *branch);

int64_t workspace_newest(Workspace *branch);

/*
 * Makes a branch for the AUTHOR's sandbox, a copy of the sandbox PARENT, which had VERSION of FROM.
 * The result is claimed: see workspace_pin().
 */
Workspace *workspace_make_branch(Workspace *from, int64_t version, const char *parent,
                                 const Author *author, GError **error);

/* Removes a new branch whose sandbox did not come to be. */
void workspace_discard_branch(Workspace *branch);

/* A reference to the branch with exactly that ID, to main if ID is NULL, or else NULL. */
Workspace *workspace_get_branch(Workspace *workspace, const char *id);

/* An array that holds a reference to each of the caller's tenant's branches whose id starts with
 * PREFIX, oldest first. The operator gets everyone's. */
GPtrArray *workspace_list_branches(Workspace *workspace, const Author *caller, const char *prefix);

/* A new object for the branch WORKSPACE, as docs/workspaces.md describes one. */
json_object *workspace_describe_branch(Workspace *workspace, const Author *caller);

/* These two add to the array NOTICES what the user must hear of. */

/* Merges into main what the branch has changed, and main has not been given before. Returns main's
 * newest version, or -1. It is refused whole if the author may not write a changed path. */
int64_t workspace_keep(Workspace *branch, const Author *author, json_object *notices,
                       GError **error);

/* Takes back, as one new version, what the AUTHOR's sandbox has saved since MOMENT. If the sandbox
 * was forked later than that, what its ancestors saved before the fork is its own too. */
bool workspace_undo(Workspace *branch, const Author *author, const SnapshotPoint *moment,
                    json_object *notices, GError **error);
