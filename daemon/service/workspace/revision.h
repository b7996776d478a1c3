/*
 * A version in the making. Every change to a workspace passes through here, and so does every check
 * of a grant or a quota. A revision belongs to one thread, and has three steps:
 *
 * 1. Contents are stored, to one side. This may take as long as their sender does.
 * 2. revision_begin() takes the workspace's turn, and the newest version is edited.
 * 3. revision_commit() makes that the next version. Without it, nothing of the revision remains.
 */
#pragma once

#include "daemon/service/workspace/view.h"

typedef struct Revision Revision;

/* AUTHOR must outlast the revision. */
Revision *revision_new(Workspace *workspace, const Author *author);
void revision_free(Revision *revision);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Revision, revision_free)

/* It stays the revision's. It moves on to the newest version at the beginning, and at the commit.
 */
View *revision_view(Revision *revision);

bool revision_check_right(const Revision *revision, const char *path, GError **error);

/* Counts a path that the caller will keep in memory until the second step, and fails when there are
 * more of them than any version could need. */
bool revision_expect(Revision *revision, const char *path, GError **error);

/* Sets NODE's id. A size of -1 is set too. */
bool revision_store(Revision *revision, Node *node, ByteSource source, void *context,
                    GError **error);

/* Returns the version that is being edited, which stays the revision's. */
const Version *revision_begin(Revision *revision, GError **error);

/* These three also tell of what is hidden, so check the right first. The last returns the length of
 * the first path above PATH at which there is a file or a symlink, or 0. */
Node revision_get(Revision *revision, const char *path);
bool revision_holds_anything(Revision *revision, const char *path);
size_t revision_find_obstacle(Revision *revision, const char *path);

/* The files being edited, for what revision_put() does not cover. They stay the revision's. */
Folder *revision_root(Revision *revision);

/* Makes the missing folders above PATH. A folder that holds anything is not removed, and cannot be
 * replaced. */
bool revision_put(Revision *revision, const char *path, Node node, GError **error);

/* Puts the `after` of each of the Differences, which are in order: first those that remove. */
bool revision_apply(Revision *revision, const GPtrArray *differences, GError **error);

/* Notes a conflict in the version's record, and so makes it worth a version. COPY may be NULL. */
void revision_note_conflict(Revision *revision, const char *path, const char *copy);

/* Adds VALUE, which it takes, to the version's record. */
void revision_annotate(Revision *revision, const char *member, json_object *value);

/* CAUSE is a few words, such as "command" or "rollback to 3". Returns the newest version's number,
 * or -1. That is the old one if nothing has changed. */
int64_t revision_commit(Revision *revision, const char *cause, GError **error);

/* The same, but the turn lasts until the revision is freed. */
bool revision_write(Revision *revision, const char *cause, GError **error);
