/* Paths in the guest. Failures are negative errnos. */
#pragma once

#include <fts.h>
#include <stddef.h>

/* PATH made absolute against HOME, with no empty part, "." or "..". The caller frees it. */
char *path_resolve(const char *home, const char *path);

/* Makes the missing directories above the absolute PATH. */
int path_make_parents(const char *path);

/* Walks the tree at PATH in name order. It follows symlinks only as OPTIONS say. On failure,
 * returns NULL and sets errno. */
FTS *path_walk(const char *path, int options);

/* The negative errno of an entry that the walk could not read, or 0. */
int path_walk_failure(const FTSENT *entry);

static inline void walk_close_at(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

#define auto_walk __attribute__((cleanup(walk_close_at)))
