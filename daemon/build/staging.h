/* Stages the files that arrive from a client, a registry or a guest. A StagedFile belongs to one
 * thread. */
#pragma once

#include "common/bytes.h"
#include "daemon/build/build.h"

/* The directory of one build or upload. Everything staged there counts against the tenant's limit
 * until the StagingDir is freed. It borrows DIRECTORY. */
typedef struct StagingDir StagingDir;

StagingDir *staging_dir_new(Builds *builds, const char *tenant, const char *directory);
void staging_dir_free(StagingDir *staging);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(StagingDir, staging_dir_free)

typedef struct StagedFile StagedFile;

/* If NAME is NULL, the file is named after its SHA-256. */
StagedFile *staged_file_begin(StagingDir *staging, const char *name, GError **error);

/* Removes the file, unless it was finished. */
void staged_file_free(StagedFile *staged);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(StagedFile, staged_file_free)

/* A ByteSink whose context is a StagedFile. */
bool staged_file_write(const void *data, size_t length, void *context, GError **error);

/* Appends the file NAME from the same directory. The staged file must have been given a name. The
 * two share blocks if the file system has reflinks. */
bool staged_file_copy(StagedFile *staged, const char *name, GError **error);

int64_t staged_file_length(const StagedFile *staged);

/* Returns the file's name in the directory. The caller frees it. */
char *staged_file_finish(StagedFile *staged, GError **error);
