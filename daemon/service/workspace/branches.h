/*
 * A branch is a private series of versions within one workspace. Any thread may call.
 *
 * A branch is also a Workspace, so every function that reads or changes a workspace works on a
 * branch. It shares everything except its versions with the workspace itself, which is called
 * "main" here. Its first version is the one that it was made from, and keeps that number.
 *
 * A WORKSPACE argument may be main or any of its branches.
 */
#pragma once

#include "daemon/service/workspace/workspaces.h"

#define MAIN_BRANCH "main"

/* Returns the id of the sandbox for which the branch was made, or NULL for main. */
const char *workspace_branch_id(const Workspace *branch);

int64_t workspace_newest(Workspace *branch);

/*
 * Makes a branch for AUTHOR's sandbox, which is a copy of the sandbox PARENT. The branch starts at
 * VERSION of FROM. The result is pinned: see workspace_pin().
 */
Workspace *workspace_make_branch(Workspace *from, int64_t version, const char *parent,
                                 const Author *author, GError **error);

/* Removes a new branch whose sandbox failed to start. */
void workspace_discard_branch(Workspace *branch);

/* Returns a reference to the branch with exactly this ID, or to main if ID is NULL. Returns NULL if
 * there is no such branch. */
Workspace *workspace_get_branch(Workspace *workspace, const char *id);

/* Returns references to the branches of the caller's tenant whose ids start with PREFIX, oldest
 * first. The operator gets those of all tenants. */
GPtrArray *workspace_list_branches(Workspace *workspace, const Author *caller, const char *prefix);

/* A new object for the branch WORKSPACE, as docs/workspaces.md describes one. */
json_object *workspace_describe_branch(Workspace *workspace, const Author *caller);

/* The next two functions add their notices for the user to the array NOTICES. */

/* Merges into main those changes of the branch that were not merged before. Returns main's newest
 * version, or -1. Nothing is merged if the author may not write one of the changed paths. */
int64_t workspace_keep(Workspace *branch, const Author *author, json_object *notices,
                       GError **error);

/* Reverts, as one new version, what AUTHOR's sandbox has saved since POINT. If the sandbox was
 * forked after POINT, this includes what its ancestors saved between POINT and the fork. */
bool workspace_undo(Workspace *branch, const Author *author, const SnapshotPoint *point,
                    json_object *notices, GError **error);
