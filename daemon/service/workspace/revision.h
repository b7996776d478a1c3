/*
 * A revision is a version that is being built. Every change to a workspace, and every check of a
 * grant or a quota, goes through here. A revision belongs to one thread, and has three steps:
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

/* The revision owns the view, which advances to the newest version at revision_begin() and at the
 * commit. */
View *revision_view(Revision *revision);

bool revision_check_right(const Revision *revision, const char *path, GError **error);

/* Counts a path that the caller will keep in memory until step 2. Fails when there are more paths
 * than any version could need. */
bool revision_expect(Revision *revision, const char *path, GError **error);

/* Stages the contents and sets NODE's id. If NODE's size is -1, sets that too. */
bool revision_store(Revision *revision, Node *node, ByteSource source, void *context,
                    GError **error);

/* Returns the version that is being edited, which the revision owns. */
const Version *revision_begin(Revision *revision, GError **error);

/* These three also see hidden paths, so check the caller's rights first. The last returns the
 * length of the first ancestor of PATH that is a file or a symlink, or 0. */
Node revision_get(Revision *revision, const char *path);
bool revision_holds_anything(Revision *revision, const char *path);
size_t revision_find_file_ancestor(Revision *revision, const char *path);

/* Returns the tree that is being edited, for changes that revision_put() cannot make. The revision
 * owns it. */
Folder *revision_root(Revision *revision);

/* Creates the missing parent folders of PATH. A folder that is not empty is not removed, and cannot
 * be replaced. */
bool revision_put(Revision *revision, const char *path, Node node, GError **error);

/* Puts the `after` node of each Difference, removals first. The Differences must be sorted. */
bool revision_apply(Revision *revision, const GPtrArray *differences, GError **error);

/* Adds a conflict to the version's record, which makes a new version even if no file changed. COPY
 * may be NULL. */
void revision_note_conflict(Revision *revision, const char *path, const char *copy);

/* Adds VALUE, which it takes, to the version's record. */
void revision_annotate(Revision *revision, const char *member, json_object *value);

/* CAUSE is a few words, such as "command" or "rollback to 3". Returns the newest version's number,
 * or -1. If nothing has changed, no version is made. */
int64_t revision_commit(Revision *revision, const char *cause, GError **error);

/* As revision_commit(), but holds the write lock until the revision is freed. */
bool revision_write(Revision *revision, const char *cause, GError **error);
