/* Gives a tree of files to another user. For root. */
#pragma once

#include "daemon/confinement/user.h"

/*
 * Gives USER the entries of DIRECTORY that are in NAMES, with all that is beneath them, and then
 * DIRECTORY itself. If USER owns DIRECTORY already, this returns at once. If it is interrupted, the
 * next call finishes the work. Root can use any file, and so is given only the directories.
 *
 * No file outside the tree changes. Symbolic links are not followed. A file that also has a hard
 * link outside is replaced by a copy if everybody may read it, and is an error otherwise.
 * PATH names DIRECTORY in messages.
 */
bool ownership_transfer(int directory, const char *path, const char *const *names, const User *user,
                        GError **error);
