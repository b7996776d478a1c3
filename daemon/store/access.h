/*
 * Read and write access to the database, for the files in this directory.
 *
 * Changes that arrive during a commit are grouped into the next one, and share its sync. Readers
 * have their own connection, so they never wait for a commit and see only committed data.
 */
#pragma once

#include "daemon/store/database.h"
#include "daemon/store/store.h"

typedef bool (*Access)(Database *database, void *context, GError **error);

bool store_read(Store *store, Access read, void *context, GError **error);

/* Runs CHANGE in a transaction, which is rolled back if CHANGE or the commit fails. CHANGE may run
 * on another caller's thread, and may run a second time after a rollback. */
bool store_write(Store *store, Access change, void *context, GError **error);

/* The same for a change that must survive a crash of hutchd, but may be lost with the host. */
bool store_write_unsynced(Store *store, Access change, void *context, GError **error);
