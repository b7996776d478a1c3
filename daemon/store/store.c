#include "daemon/store/files.h"
#include "daemon/store/schema.h"
#include "daemon/store/table.h"
#include "proto/scope.h"

#include <fcntl.h>
#include <sqlite3.h>

struct Store {
    pthread_mutex_t lock;
    sqlite3 *db;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool fail_sql(Store *store, GError **error)
{
    int code = sqlite3_errcode(store->db);
    ErrorKind kind = code == SQLITE_FULL         ? ERROR_HOST_DISK_FULL
                     : code == SQLITE_CONSTRAINT ? ERROR_EXISTS
                                                 : ERROR_FAILED;

    return fail(error, kind, "%s: %s", sqlite3_db_filename(store->db, "main") ?: "the database",
                sqlite3_errmsg(store->db));
}

static bool execute(Store *store, const char *sql, GError **error)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || fail_sql(store, error);
}

static sqlite3_stmt *prepare(Store *store, const char *sql, const Clause *clause, GError **error)
{
    sqlite3_stmt *statement = NULL;

    if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK)
        fail_sql(store, error);
    for (size_t i = 0; statement && clause && i < G_N_ELEMENTS(clause->values); i++)
        if (clause->values[i])
            sqlite3_bind_text(statement, i + 1, clause->values[i], -1, SQLITE_STATIC);
    return statement;
}

static bool read_version(Store *store, size_t *version, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = prepare(store, "PRAGMA user_version", NULL, error);

    if (!statement)
        return false;
    if (sqlite3_step(statement) != SQLITE_ROW)
        return fail_sql(store, error);
    *version = sqlite3_column_int(statement, 0);
    return true;
}

static bool migrate(Store *store, GError **error)
{
    size_t version = 0;

    if (!read_version(store, &version, error))
        return false;
    if (version > schema_version)
        return fail(error, ERROR_INCOMPATIBLE,
                    "the database has version %zu, which is newer than version %zu of "
                    "hutch " HUTCH_VERSION ": upgrade hutch",
                    version, schema_version);
    for (; version < schema_version; version++) {
        g_autofree char *sql = g_strdup_printf("BEGIN; %s PRAGMA user_version = %zu; COMMIT",
                                               schema_steps[version], version + 1);
        if (!execute(store, sql, error))
            return false;
    }
    return true;
}

Store *store_open(const char *state_dir, GError **error)
{
    g_autofree char *path = files_path(state_dir, "hutch.db");
    g_autoptr(Store) store = g_new0(Store, 1);

    /* It holds sandboxes' environments. SQLite gives its other files the same mode. */
    close(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    pthread_mutex_init(&store->lock, NULL);
    if (sqlite3_open(path, &store->db) != SQLITE_OK) {
        fail_sql(store, error);
        return NULL;
    }
    sqlite3_busy_timeout(store->db, 5000);
    if (!execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", error) ||
        !migrate(store, error))
        return NULL;
    return g_steal_pointer(&store);
}

void store_close(Store *store)
{
    sqlite3_close(store->db);
    pthread_mutex_destroy(&store->lock);
    g_free(store);
}

#define TEXT_AT(row, column) G_STRUCT_MEMBER(char *, row, (column)->offset)
#define INT_AT(row, column) G_STRUCT_MEMBER(int64_t, row, (column)->offset)

void *table_copy_row(const Table *table, const void *row)
{
    void *copy = g_memdup2(row, table->row_size);

    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type == COLUMN_TEXT)
            TEXT_AT(copy, &table->columns[i]) = g_strdup(TEXT_AT(row, &table->columns[i]));
    return copy;
}

void table_free_row(const Table *table, void *row)
{
    for (size_t i = 0; row && i < table->column_count; i++)
        if (table->columns[i].type == COLUMN_TEXT)
            g_free(TEXT_AT(row, &table->columns[i]));
    g_free(row);
}

/* The columns' names, each after PREFIX, between commas. */
static char *list_columns(const Table *table, const char *prefix)
{
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(list, "%s%s%s", i ? ", " : "", prefix, table->columns[i].name);
    return g_string_free(list, FALSE);
}

static bool put_row(Store *store, const Table *table, const void *row, GError **error)
{
    g_autofree char *names = list_columns(table, "");
    g_autofree char *values = list_columns(table, ":");
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET (%s) = (%s)", table->name,
        names, values, table->columns[0].name, names, values);
    g_autoptr(sqlite3_stmt) statement = prepare(store, sql, NULL, error);

    if (!statement)
        return false;
    for (size_t i = 0; i < table->column_count; i++) {
        const Column *column = &table->columns[i];

        if (column->type == COLUMN_TEXT)
            sqlite3_bind_text(statement, i + 1, TEXT_AT(row, column), -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, i + 1, INT_AT(row, column));
    }
    return sqlite3_step(statement) == SQLITE_DONE || fail_sql(store, error);
}

bool table_put(Store *store, const Table *table, const void *const *rows, size_t count,
               GError **error)
{
    LOCK_SCOPE(&store->lock);
    bool ok = execute(store, "BEGIN", error);

    for (size_t i = 0; ok && i < count; i++)
        ok = put_row(store, table, rows[i], error);
    if (ok && execute(store, "COMMIT", error))
        return true;
    execute(store, "ROLLBACK", NULL);
    return false;
}

static void *read_row(const Table *table, sqlite3_stmt *statement)
{
    void *row = g_malloc0(table->row_size);

    for (size_t i = 0; i < table->column_count; i++) {
        const Column *column = &table->columns[i];

        if (column->type == COLUMN_TEXT)
            TEXT_AT(row, column) = g_strdup((const char *)sqlite3_column_text(statement, i));
        else
            INT_AT(row, column) = sqlite3_column_int64(statement, i);
    }
    return row;
}

GPtrArray *table_select(Store *store, const Table *table, Clause clause, GError **error)
{
    g_autofree char *names = list_columns(table, "");
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s %s", names, table->name, clause.sql);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(table->free_row);
    int status;

    LOCK_SCOPE(&store->lock);
    g_autoptr(sqlite3_stmt) statement = prepare(store, sql, &clause, error);
    if (!statement)
        return NULL;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW)
        g_ptr_array_add(rows, read_row(table, statement));
    return status == SQLITE_DONE || fail_sql(store, error) ? g_steal_pointer(&rows) : NULL;
}

bool table_delete(Store *store, const Table *table, Clause clause, GError **error)
{
    g_autofree char *sql = g_strdup_printf("DELETE FROM %s %s", table->name, clause.sql);

    LOCK_SCOPE(&store->lock);
    g_autoptr(sqlite3_stmt) statement = prepare(store, sql, &clause, error);
    return statement && (sqlite3_step(statement) == SQLITE_DONE || fail_sql(store, error));
}
