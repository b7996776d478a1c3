#include "daemon/store/database.h"

enum {
    BUSY_TIMEOUT_MS = 5000
};

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

bool database_open(Database *database, const char *path, GError **error)
{
    database->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    if (sqlite3_open(path, &database->handle) != SQLITE_OK)
        return database_fail(database, error);
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
    /* SQLite's cache is small, because the kernel also caches the file and can reclaim that
     * memory. */
    return database_run_script(
        database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -256",
        error);
}

void database_close(Database *database)
{
    g_clear_pointer(&database->statements, g_hash_table_unref);
    sqlite3_close(database->handle);
}

bool database_fail(const Database *database, GError **error)
{
    int code = sqlite3_errcode(database->handle);
    ErrorKind kind = code == SQLITE_FULL         ? ERROR_HOST_DISK_FULL
                     : code == SQLITE_CONSTRAINT ? ERROR_EXISTS
                                                 : ERROR_FAILED;

    return fail(error, kind, "%s: %s",
                sqlite3_db_filename(database->handle, "main") ?: "the database",
                sqlite3_errmsg(database->handle));
}

bool database_run_script(Database *database, const char *sql, GError **error)
{
    return sqlite3_exec(database->handle, sql, NULL, NULL, NULL) == SQLITE_OK ||
           database_fail(database, error);
}

Statement *statement_borrow(Database *database, const char *sql, GError **error)
{
    Statement *statement = g_hash_table_lookup(database->statements, sql);

    if (statement)
        return statement;
    if (sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           NULL) == SQLITE_OK)
        g_hash_table_insert(database->statements, g_strdup(sql), statement);
    else
        database_fail(database, error);
    return statement;
}

void statement_return(Statement *statement)
{
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
}

bool database_run(Database *database, const char *sql, GError **error)
{
    g_autoptr(Statement) statement = statement_borrow(database, sql, error);

    return statement && (sqlite3_step(statement) == SQLITE_DONE || database_fail(database, error));
}
