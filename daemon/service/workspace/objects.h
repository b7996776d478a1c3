/*
 * One thread's use of a git object database. All objects are loose.
 *
 * The first failure is recorded, and after it whatever cannot be read looks empty. So tree walks
 * need no error handling, but call objects_check() before acting on their results.
 */
#pragma once

#include "common/bytes.h"

#include <git2.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_commit, git_commit_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_signature, git_signature_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_tree, git_tree_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_treebuilder, git_treebuilder_free)

/* Call this once, before any other function here. */
void objects_set_up(void);

/* Makes a bare repository. */
bool objects_create_repository(const char *directory, GError **error);

typedef struct Objects Objects;

/* Reads the repository in DIRECTORY. */
Objects *objects_open(const char *directory);
void objects_close(Objects *objects);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Objects, objects_close)

bool objects_check(const Objects *objects, GError **error);

/* Returns whether STATUS, which libgit2 has just returned, is a success. Records it if it is the
 * first failure. */
bool objects_note(Objects *objects, int status);

git_repository *objects_repository(Objects *objects);

/* Writes all later objects to the empty directory STAGE, which is removed when OBJECTS is
 * closed. */
void objects_stage_in(Objects *objects, const char *stage);

/* Returns the disk space that the staged objects take. */
int64_t objects_staged_bytes(const Objects *objects);

/* Syncs the staged objects, and then links them into the repository. Adds their size to *BYTES. */
bool objects_publish(Objects *objects, int64_t *bytes, GError **error);

/* SOURCE must yield exactly SIZE bytes. */
bool objects_write_blob(Objects *objects, int64_t size, ByteSource source, void *context,
                        git_oid *id, GError **error);
bool objects_read_blob(Objects *objects, const git_oid *id, ByteSink sink, void *context,
                       GError **error);

/* Reads a small blob into memory, with a terminating zero byte. */
GString *objects_load_blob(Objects *objects, const git_oid *id, GError **error);

/* Returns a blob of SIZE bytes. A large one is mapped from an unlinked file in the staging
 * directory. */
GBytes *objects_map_blob(Objects *objects, const git_oid *id, int64_t size, GError **error);

/* Uses git's own test for binary files. */
bool objects_blob_is_binary(Objects *objects, const git_oid *id);

/* PARENT may be NULL. */
git_oid objects_write_commit(Objects *objects, const git_oid *tree, const git_oid *parent,
                             const char *author, int64_t time_ms, const char *message);

/* Hard-links one of this repository's objects into the repository in OTHER. */
bool objects_share(Objects *objects, const git_oid *id, const char *other, GError **error);

/* Removes the objects that are not in KEPT, a set from objects_new_set(). If KEPT is NULL, removes
 * nothing. Returns the disk space that the remaining objects take. */
int64_t objects_sweep(const char *directory, GHashTable *kept);

/* A hash table whose keys are ids, which it frees. */
GHashTable *objects_new_set(void);
