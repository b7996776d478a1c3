/*
 * Changes to a workspace that need no sandbox. Each is atomic, makes at most one version, and
 * returns the newest version's number, or -1. Paths must be clean: see names_clean_path().
 */
#pragma once

#include "daemon/service/workspace/view.h"

/* Restores PATH, and everything beneath it, from an earlier version. */
int64_t workspace_roll_back(Workspace *workspace, const Author *author, int64_t version,
                            const char *path, GError **error);

typedef struct {
    bool deletes;     /* removes the files that the archive lacks */
    bool is_checkout; /* a git checkout of an export: names are unescaped, and .git is skipped */
} ImportOptions;

/* Imports a tar archive, which may be compressed, on top of the workspace's files. */
int64_t workspace_import(Workspace *workspace, const Author *author, ImportOptions how,
                         ByteSource source, void *context, GError **error);

/* A negative member keeps the present value, or takes the default. */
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

/* Deletes PATH and everything beneath it. */
int64_t workspace_delete(Workspace *workspace, const Author *author, const char *path,
                         GError **error);
