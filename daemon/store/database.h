/* One connection to SQLite, for the files in this directory. One thread at a time may use it. */
#pragma once

#include "common/errors.h"

#include <sqlite3.h>

typedef struct {
    sqlite3 *handle;
    GHashTable *statements; /* by their SQL */
    bool skips_syncs;       /* its commits do, at present */
} Database;

/* It must be closed even if this fails. */
bool database_open(Database *database, const char *path, GError **error);
void database_close(Database *database);

/* Fails with the connection's last error. A constraint violation is ERROR_EXISTS. */
bool database_fail(const Database *database, GError **error);

/* Runs any number of statements that are needed once. */
bool database_run_script(Database *database, const char *sql, GError **error);

/* Each statement is compiled once and cached, so values belong in parameters and never in the
 * SQL. */
typedef sqlite3_stmt Statement;
Statement *statement_borrow(Database *database, const char *sql, GError **error);
void statement_return(Statement *statement);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, statement_return)

/* Runs one cached statement that has no parameters and returns no rows. */
bool database_run(Database *database, const char *sql, GError **error);
