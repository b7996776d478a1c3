/*
 * Digests of the logical contents of files that are rewritten even by a reader. The input is
 * untrusted. Each function takes linear time, and returns a string that the caller frees, or NULL
 * if the input cannot be parsed.
 */
#pragma once

#include <glib.h>

/* Digests the pages that SQLite would read, so neither a checkpoint nor the rollback of a hot
 * journal changes the result. Pass a missing file as empty. */
char *digest_sqlite(GBytes *database, GBytes *wal, GBytes *journal);

/* Digests what git's index has staged, without the file times that `git status` refreshes. */
char *digest_git_index(GBytes *index);
