/*
 * The machines' uids, which double as their vsock addresses. Every hutchd on the host claims them
 * in one DIRECTORY, by a symbolic link that is named after the uid and holds the MACHINE's id.
 */
#pragma once

#include "common/errors.h"

#include <sys/types.h>

/* A uid that no machine and no user has, or 0. It is random, so that an address is not handed to
 * the next guest as soon as one ends. */
uid_t uids_claim_any(const char *directory, const char *machine, GError **error);

/* Fails, with errno set to EEXIST, if a machine has it. */
bool uids_claim(const char *directory, uid_t uid, const char *machine);

/* Does nothing if the claim is another machine's. */
void uids_release(const char *directory, uid_t uid, const char *machine);

/* The uid of this daemon's hutch-egress, which no machine and no other daemon's has. */
uid_t uids_for_egress(void);
