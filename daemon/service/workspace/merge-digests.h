/*
 * Digests of what files mean, for those that a mere reader rewrites. The bytes are hostile. Each
 * function takes linear time, and returns a text that the caller frees, or NULL if it cannot tell.
 */
#pragma once

#include <glib.h>

/* Of the pages that SQLite would read. A checkpoint does not change it, and nor does rolling back a
 * hot journal. A file that is not there has no bytes. */
char *digest_sqlite(GBytes *database, GBytes *wal, GBytes *journal);

/* Of what git's index has staged, without the file times that `git status` refreshes. */
char *digest_git_index(GBytes *index);
