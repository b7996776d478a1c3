/*
 * A row's mounts, for the files that read and write them. They are a JSON array of objects:
 *
 *   id, name, path, read_only   the workspace, and where it is
 *   key                         whose grants hold
 *   branch                      if the sandbox has one
 *   sandbox, version            of a copy, such as a snapshot: whose it is, and the newest version
 *                               at that moment. Older snapshots lack both
 */
#pragma once

#include "daemon/service/mount/private.h"
#include "daemon/service/workspace/workspaces.h"

static inline json_object *mounts_parse(const char *mounts)
{
    return mounts ? json_tokener_parse(mounts) : NULL;
}

/* NULL past the end of LIST, which may itself be NULL. */
static inline json_object *mount_at(json_object *list, size_t index)
{
    return list ? json_object_array_get_idx(list, index) : NULL;
}

static inline const char *mount_text(json_object *mount, const char *member)
{
    return message_string(mount, member, "");
}

/* The one in LIST for the workspace with that ID, or NULL. */
json_object *mount_for(json_object *list, const char *id);

/* A reference to the mount's branch, or to its workspace if it has none. */
Workspace *mount_open(Workspaces *workspaces, json_object *mount, GError **error);
