/* Paths beneath the process's root. These return 0 or a negative errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* DIRECTORY/NAME as an absolute path without ".", ".." or empty parts. ".." stops at the root. */
int paths_join(const char *directory, const char *name, char joined[PATH_MAX]);

/* The last part of PATH. */
const char *paths_leaf(const char *path);

/* Follows symlinks. */
bool paths_is_directory(const char *path);

/* Makes the directory PATH, or only its parents. Those that were missing get that owner. */
int paths_make_directory(const char *path, uid_t uid, gid_t gid);
int paths_make_parents(const char *path, uid_t uid, gid_t gid);

/* Removes a file or a tree, if it is there. */
int paths_remove(const char *path);
