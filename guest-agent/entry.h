/* Builds the ENTRY object of proto/README.md. */
#pragma once

#include "common/message.h"
#include "guest-agent/account.h"

#include <sys/stat.h>

/* The names last looked up, since most files of a list have one owner. Starts zeroed. */
typedef struct {
    uid_t uid;
    gid_t gid;
    char user[ACCOUNT_NAME_SIZE];
    char group[ACCOUNT_NAME_SIZE];
} OwnerCache;

/* A new object for the absolute PATH, whose status is STATUS. */
json_object *entry_describe(const char *path, const struct stat *status, OwnerCache *owners);
