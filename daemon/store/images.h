/*
 * The templates' erofs images, each stored as ID.erofs in one DIRECTORY of the state directory.
 *
 * A machine or a snapshot has its own hard link to the image that it reads, so removing an image
 * here never affects them. Any thread may call. The caller frees the strings that are returned.
 */
#pragma once

#include "common/errors.h"

/* Returns the DIRECTORY that the other functions take. */
char *images_directory(const char *state_dir);
char *images_path(const char *directory, const char *id);

/* Links or copies the image at PATH into DIRECTORY, and returns its id. The id of a built-in image
 * is its erofs UUID, which is the same on every host. */
char *images_add_built_in(const char *directory, const char *path, GError **error);

/* As images_add_built_in(), for a tenant's image. Its id is random, because the image could claim
 * the UUID of another. The image is synced, and errors do not reveal the state directory's path. */
char *images_add(const char *directory, const char *path, GError **error);

void images_remove(const char *directory, const char *id);

/* Removes the images whose ids are not in the set KEEP, unless they have another hard link. */
void images_sweep(const char *directory, GHashTable *keep);
