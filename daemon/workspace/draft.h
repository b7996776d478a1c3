/*
 * A version in the making. Every change to a workspace passes through here, and so does every check
 * of a grant or a quota. A draft belongs to one thread, and has three steps:
 *
 * 1. Contents are stored, to one side. This may take as long as their sender does.
 * 2. draft_begin() takes the workspace's turn, and the newest version is edited.
 * 3. draft_commit() makes that the next version. Without it, nothing of the draft remains.
 */
#pragma once

#include "daemon/workspace/view.h"

typedef struct Draft Draft;

/* AUTHOR must outlast the draft. */
Draft *draft_new(Workspace *workspace, const Author *author);
void draft_free(Draft *draft);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* It stays the draft's. It moves on to the newest version at the beginning, and at the commit. */
View *draft_view(Draft *draft);

bool draft_check_right(const Draft *draft, const char *path, GError **error);

/* Counts a path that the caller will keep in memory until the second step, and fails when there are
 * more of them than any version could need. */
bool draft_expect(Draft *draft, const char *path, GError **error);

/* Sets NODE's id. A size of -1 is set too. */
bool draft_store(Draft *draft, Node *node, ByteSource source, void *context, GError **error);

/* Returns the version that is being edited, which stays the draft's. */
const Version *draft_begin(Draft *draft, GError **error);

/* These three also tell of what is hidden, so check the right first. The last returns the length of
 * the first path above PATH at which there is a file or a symlink, or 0. */
Node draft_get(Draft *draft, const char *path);
bool draft_holds_anything(Draft *draft, const char *path);
size_t draft_find_obstacle(Draft *draft, const char *path);

/* Makes the missing folders above PATH. A folder that holds anything is not removed, and cannot be
 * replaced. */
bool draft_put(Draft *draft, const char *path, Node node, GError **error);

/* Puts the `after` of each of the Differences, which are in order: first those that remove. */
bool draft_apply(Draft *draft, const GPtrArray *differences, GError **error);

/* Notes a conflict in the version's record, and so makes it worth a version. COPY may be NULL. */
void draft_note_conflict(Draft *draft, const char *path, const char *copy);

/* CAUSE is a few words, such as "command" or "rollback to 3". Returns the newest version's number,
 * or -1. That is the old one if nothing has changed. */
int64_t draft_commit(Draft *draft, const char *cause, GError **error);
