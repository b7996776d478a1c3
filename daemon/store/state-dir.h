/* The state directory as a whole: its format version and its lock. */
#pragma once

#include "common/errors.h"

/* Creates the directory if need be, and locks it for as long as this process lives. Refuses one
 * that a newer release wrote, or that another daemon holds; but waits for a daemon that is leaving.
 * Returns the lock, or -1. */
int state_dir_claim(const char *path, GError **error);

/* From now on, the next daemon waits for this one to exit. */
void state_dir_announce_leaving(int lock);
