/*
 * A view is one caller's read access to a workspace: the versions that existed when the view was
 * opened, without the paths that the caller's key may not read. Hidden paths appear not to exist. A
 * view belongs to one thread.
 *
 * Paths are clean: see names_clean_path().
 */
#pragma once

#include "daemon/service/workspace/folder.h"
#include "daemon/service/workspace/workspaces.h"

typedef struct View View;

/* AUTHOR must outlast the view. */
View *view_open(Workspace *workspace, const Author *author);
void view_close(View *view);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_close)

/* Versions count from 1. Version 0 is the empty one that a workspace begins with. */
typedef struct {
    int64_t number, time_ms;
    int64_t bytes, files;
    git_oid commit;
    Node root;
    json_object *record; /* who made it and how, as docs/workspaces.md describes a version */
} Version;

void version_free(Version *version);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Version, version_free)

enum {
    VERSION_NEWEST = -1,
    ANY_DEPTH = INT32_MAX,
};

Version *view_version(View *view, int64_t number, GError **error);

/* The version before VERSION or, if that has been pruned, the one at view_start(). */
Version *view_version_before(View *view, const Version *version, GError **error);
int64_t view_oldest(const View *view);

/* The version that a branch was made from, which is never pruned. For main it is 0. */
int64_t view_start(const View *view);

/* Returns the stamp that identifies a guest's copy of that version, as this view shows it. */
uint64_t view_stamp(const View *view, int64_t number);

/* Returns NULL if the stamp is no longer valid. The version may belong to another branch, and its
 * record is not redacted, so do not show it to the caller. */
Version *view_version_at_stamp(View *view, uint64_t stamp);

/* Fails with ERROR_NOT_FOUND if nothing is there. */
bool view_find(View *view, const Version *version, const char *path, Node *node, GError **error);

/* Reads the file at PATH, or a symlink's target, for a user who asked for it. This emits an
 * event. */
bool view_download(View *view, const Version *version, const char *path, ByteSink sink,
                   void *context, GError **error);

/* Reads a file's bytes or a symlink's target. view_target() returns the target as a string, which
 * the caller frees. */
bool view_read(View *view, const Node *node, ByteSink sink, void *context, GError **error);
char *view_target(View *view, const Node *symlink, GError **error);

/* Returns the differences between two versions at PATH and down to DEPTH levels beneath it. If
 * BEFORE is NULL, the result is a listing. The array owns its Differences, which are named by their
 * whole path. A folder precedes its contents, and is included only if it has itself changed. */
GPtrArray *view_compare(View *view, const Version *before, const Version *after, const char *path,
                        int depth, GError **error);

/* As view_compare(), but fails if there are more differences than one reply may hold. */
GPtrArray *view_changes(View *view, const Version *before, const Version *after, const char *path,
                        int depth, GError **error);

/* Lists the folder at PATH, or the file there, with the limits of view_changes(). */
GPtrArray *view_list(View *view, const Version *version, const char *path, int depth,
                     GError **error);

/* Whether the difference after index AT is beneath the one at AT. */
bool difference_has_children(const GPtrArray *differences, guint at);

/* "added", "modified" or "deleted". */
const char *difference_verb(const Difference *difference);

/* A member that is NULL or 0 does not filter. */
typedef struct {
    const char *path, *task, *step, *sandbox;
    int64_t before, limit;
} LogQuery;

/* Returns a new array of the versions' records, newest first, each with its first few changes. */
json_object *view_log(View *view, const LogQuery *query, GError **error);

/* The differences as a unified diff, in git's form. */
bool view_write_patch(View *view, const GPtrArray *differences, ByteSink sink, void *context,
                      GError **error);

/* Each writes a tar archive: the first of one version's files, and the second of a bare repository
 * with all versions. The second stops when the socket CANCEL_FD is hung up. */
bool view_export_files(View *view, const Version *version, ByteSink sink, void *context,
                       GError **error);
bool view_export_repository(View *view, int cancel_fd, ByteSink sink, void *context,
                            GError **error);
