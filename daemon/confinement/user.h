/*
 * The user that hutchd runs as. For a process with one thread.
 *
 * A hutchd that root starts becomes the system user `hutchd`. On a host that has no such user, it
 * takes a uid from the range that hutch also gives to its machines.
 */
#pragma once

#include "common/errors.h"

#include <sys/types.h>

typedef struct {
    uid_t uid;
    gid_t gid;
} User;

User user_current(void);

/* The user that this process becomes in order to give up root. If it is not root, its own. */
User user_unprivileged(void);

/* Whether UID is one of the two that root's hutchd can become. */
bool user_is_hutchd(uid_t uid);

/* Whether USER, with no other groups, has the access MODE to PATH. For root. */
bool user_can_access(const User *user, const char *path, int mode);

/* Becomes USER for good, with no other groups and no capabilities. Does nothing if the process is
 * that user already. */
bool user_become(const User *user, GError **error);
