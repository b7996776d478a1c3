/* Mirroring a tree of files by hard links, while a daemon adds to it and removes from it. */
#pragma once

#include "common/errors.h"

/* A file that is changed in place cannot be linked, so the mirror gets a copy of it. */
typedef struct {
    const char *const *skipped; /* names at the top, ending in NULL; or NULL */
    bool copies_last;           /* the last file of each directory, which is being appended to */
    const char *large_copy;     /* the path of one more such file, or NULL */

    /* The absolute path of a directory for that copy, and for copies of the files of other file
     * systems. The mirror has symbolic links to them. */
    const char *spool;
} Mirror;

/* Makes TO like the file or tree FROM. What vanishes meanwhile is left out, and is no failure. */
bool mirror_tree(const Mirror *mirror, const char *from, const char *to, GError **error);

/* Gives TO the mode of FROM. */
bool mirror_mode(const char *from, const char *to, GError **error);
