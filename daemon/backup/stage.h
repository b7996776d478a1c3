/* A consistent image of a state directory that a daemon may be changing. */
#pragma once

#include "common/errors.h"

/* The directory, within the state directory, that a backup works in. */
#define FOLDER_BACKUP "backup.partial"

/* Ends the name of the directory that a backup has beside its file. */
#define SPOOL_SUFFIX ".hutch-partial"

/* Returns the path of the image, which lies in FOLDER_BACKUP. That must be there, and empty. Some
 * of the image's files are symbolic links into the directory SPOOL, whose path is absolute. */
char *stage_state(const char *state_dir, const char *spool, GError **error);
