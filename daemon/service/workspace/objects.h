/*
 * One thread's use of a git object database. All objects are loose.
 *
 * The first failure sticks, and after it whatever cannot be read looks empty. So walks need no
 * error handling, but nobody may act on what one found without objects_check().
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

/* Call it once, before all else. */
void objects_set_up(void);

/* Makes a bare repository. */
bool objects_create_repository(const char *directory, GError **error);

typedef struct Objects Objects;

/* Reads the repository in DIRECTORY. */
Objects *objects_open(const char *directory);
void objects_close(Objects *objects);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Objects, objects_close)

bool objects_check(const Objects *objects, GError **error);

/* Whether STATUS, which libgit2 has just returned, is a success. */
bool objects_note(Objects *objects, int status);

git_repository *objects_repository(Objects *objects);

/* From now on, new objects go to the empty directory STAGE, which goes with OBJECTS. */
void objects_stage_in(Objects *objects, const char *stage);

/* The room that those take. */
int64_t objects_staged_bytes(const Objects *objects);

/* Makes all that is staged durable, and then part of the repository. Adds its size to *BYTES. */
bool objects_publish(Objects *objects, int64_t *bytes, GError **error);

/* SOURCE must yield exactly SIZE bytes. */
bool objects_write_blob(Objects *objects, int64_t size, ByteSource source, void *context,
                        git_oid *id, GError **error);
bool objects_read_blob(Objects *objects, const git_oid *id, ByteSink sink, void *context,
                       GError **error);

/* The whole of a small blob, with a zero byte after it. */
GString *objects_load_blob(Objects *objects, const git_oid *id, GError **error);

/* The whole of a blob of SIZE bytes. A large one is mapped from a nameless file in the stage. */
GBytes *objects_map_blob(Objects *objects, const git_oid *id, int64_t size, GError **error);

/* As git decides it. */
bool objects_blob_is_binary(Objects *objects, const git_oid *id);

/* PARENT may be NULL. */
git_oid objects_write_commit(Objects *objects, const git_oid *tree, const git_oid *parent,
                             const char *author, int64_t time_ms, const char *message);

/* Gives the repository in OTHER an object of this one's, without copying it. */
bool objects_share(Objects *objects, const git_oid *id, const char *other, GError **error);

/* Removes the objects that are not in KEPT, a set from objects_new_set(); none if that is NULL.
 * Returns the room that the rest take. */
int64_t objects_sweep(const char *directory, GHashTable *kept);

/* A hash table whose keys are ids, which it frees. */
GHashTable *objects_new_set(void);
