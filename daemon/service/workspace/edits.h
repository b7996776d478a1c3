/*
 * Changes to a workspace that need no sandbox. Each makes at most one version, all of it or none,
 * and returns the newest version's number, or -1. Paths are clean: see names_clean_path().
 */
#pragma once

#include "daemon/service/workspace/view.h"

/* Makes PATH, and all beneath it, what it was at an earlier version. */
int64_t workspace_roll_back(Workspace *workspace, const Author *author, int64_t version,
                            const char *path, GError **error);

typedef struct {
    bool deletes;     /* whatever the archive lacks */
    bool is_checkout; /* of an export: names are spelled for git, and .git is git's own */
} ImportOptions;

/* Lays a tar archive, which may be compressed, over the workspace. */
int64_t workspace_import(Workspace *workspace, const Author *author, ImportOptions how,
                         ByteSource source, void *context, GError **error);

/* What is negative stays as it is, or gets its default. */
typedef struct {
    int64_t mode, uid, gid;
} Attributes;

#define ATTRIBUTES_UNCHANGED ((Attributes){-1, -1, -1})

typedef struct {
    const char *path;
    Attributes attributes;
    bool force; /* a file replaces one that is there; a folder gets its parents, and may exist */
} WriteOptions;

int64_t workspace_write_file(Workspace *workspace, const Author *author,
                             const WriteOptions *placing, ByteSource source, void *context,
                             GError **error);
int64_t workspace_make_folder(Workspace *workspace, const Author *author,
                              const WriteOptions *placing, GError **error);
int64_t workspace_set_attributes(Workspace *workspace, const Author *author,
                                 const WriteOptions *placing, GError **error);

/* With all beneath it. */
int64_t workspace_delete(Workspace *workspace, const Author *author, const char *path,
                         GError **error);
