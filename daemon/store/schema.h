/* The database's schema and its migrations, for the files in this directory. */
#pragma once

#include "daemon/store/database.h"

enum {
    SCHEMA_BASE_VERSION = 8, /* the oldest version that a release wrote */
    SCHEMA_VERSION = 11,
};

/* Sets *VERSION, which is 0 for an empty database. Fails with ERROR_INCOMPATIBLE if the version is
 * older than SCHEMA_BASE_VERSION or newer than SCHEMA_VERSION. */
bool schema_read_version(Database *database, int *version, GError **error);

/* Brings an empty or older database to SCHEMA_VERSION, with one transaction for each step. */
bool schema_migrate(Database *database, GError **error);
