/*
 * What hutchd's user meets on the way to an absolute path. For a process with one thread.
 *
 * A path is untrusted if that user could make it lead elsewhere: it owns a directory or a symbolic
 * link on the way, or may rename the entries of such a directory.
 */
#pragma once

#include "daemon/confinement/user.h"

typedef struct {
    char *resolved; /* the path without symbolic links */
    char *closed;   /* the first directory that the user cannot enter, or NULL */
    char *place;    /* the path, with only the symbolic links before that directory resolved */
    bool is_untrusted;
} Lookup;

/* For root. */
Lookup lookup_path(const char *path, const User *user);
void lookup_clear(Lookup *lookup);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lookup, lookup_clear)

/* Fails if this process is root, and PATH is untrusted. */
bool path_check_trusted(const char *path, GError **error);

/* The same, and returns a descriptor or -1. It is safe even if hutchd's user owns the file, and
 * swaps it for a symbolic link meanwhile, as it can in /tmp. */
int path_open_trusted(const char *path, int flags, GError **error);
