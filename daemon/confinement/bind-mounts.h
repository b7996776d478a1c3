/*
 * Lets a user reach the paths that root has chosen for it, though they lie in directories that are
 * closed to it. For root, in a process with one thread that is about to become that user.
 *
 * The process enters a mount namespace of its own, in which an empty file system covers each closed
 * directory, and the chosen paths are mounted in it at their usual places. Nothing changes for
 * other processes. If the user can reach all the paths as they are, there is no namespace.
 */
#pragma once

#include "daemon/confinement/user.h"

typedef struct BindMounts BindMounts;

BindMounts *bind_mounts_new(const User *user);

/* Also empties the copies of files, so that no program that starts later can read them. */
void bind_mounts_free(BindMounts *mounts);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BindMounts, bind_mounts_free)

/* Both pass over a path that is missing, or that is untrusted: see lookup.h. */
bool bind_mounts_add(BindMounts *mounts, const char *path, GError **error);

/* If the user cannot read the small file at PATH, it will find a copy of its own there. */
bool bind_mounts_add_copy(BindMounts *mounts, const char *path, GError **error);

/* Makes all that was added appear. */
bool bind_mounts_apply(BindMounts *mounts, GError **error);
