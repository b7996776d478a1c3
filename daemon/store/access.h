/*
 * The two ways into the database, for the files in this directory.
 *
 * Changes that arrive during a commit go into the next one together, and so share its sync. Readers
 * have a connection of their own: they wait for no commit, and see only what is on disk.
 */
#pragma once

#include "daemon/store/database.h"
#include "daemon/store/store.h"

typedef bool (*Access)(Database *database, void *context, GError **error);

bool store_read(Store *store, Access read, void *context, GError **error);

/* Commits all that CHANGE does or, if either fails, none of it. CHANGE may run on another caller's
 * thread, and a second time after a rollback. */
bool store_write(Store *store, Access change, void *context, GError **error);

/* How many changes are waiting for the next commit. */
unsigned store_backlog(Store *store);
