/* The state directory as one file. Both functions fail while a daemon is using the directory. */
#pragma once

#include "common/errors.h"

/* Writes all but the running machines to FILE, which appears only once it is whole. */
bool backup_write(const char *state_dir, const char *file, GError **error);

/* Makes STATE_DIR, which must be missing or empty, from FILE. It appears only once it is whole. */
bool backup_restore(const char *state_dir, const char *file, GError **error);
