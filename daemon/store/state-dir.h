/* The state directory as a whole: its owner, its lock and its format version. */
#pragma once

#include "daemon/confinement/user.h"

/*
 * Creates the directory if need be, and locks it for as long as this process lives. Refuses one
 * that another daemon holds, but waits for a daemon that is stopping. Root then gives it to OWNER,
 * with all that hutch keeps in it. Reads no file. Returns the lock, or -1.
 */
int state_dir_claim(const char *path, const User *owner, GError **error);

/* Refuses a directory that a newer release wrote. Records the version in a new one. */
bool state_dir_check_format(const char *path, GError **error);

/* From now on, the next daemon waits for this one to exit. */
void state_dir_announce_stopping(int lock);
