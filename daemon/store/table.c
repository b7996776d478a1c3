#include "daemon/store/table.h"

#include "daemon/store/access.h"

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

/* Returns the comma-separated column names, each prefixed with PREFIX. */
static char *list_columns(const Table *table, const char *prefix)
{
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < table->column_count; i++) {
        g_string_append(list, i ? ", " : "");
        g_string_append(list, prefix);
        g_string_append(list, table->columns[i].name);
    }
    return g_string_free(list, FALSE);
}

static void bind_row(const Table *table, Statement *statement, const void *row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const Column *column = &table->columns[i];

        if (column->type == COLUMN_TEXT)
            sqlite3_bind_text(statement, i + 1, TEXT_AT(row, column), -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, i + 1, INT_AT(row, column));
    }
}

static bool put_rows(Database *database, const TableRows *put, GError **error)
{
    const Table *table = put->table;
    g_autofree char *names = list_columns(table, "");
    g_autofree char *values = list_columns(table, ":");
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET (%s) = (%s)", table->name,
        names, values, table->columns[0].name, names, values);
    g_autoptr(Statement) statement = statement_borrow(database, sql, error);

    for (size_t i = 0; statement && i < put->count; i++) {
        bind_row(table, statement, put->rows[i]);
        if (sqlite3_step(statement) != SQLITE_DONE)
            return database_fail(database, error);
        sqlite3_reset(statement);
    }
    return statement != NULL;
}

static bool put_all(Database *database, void *all, GError **error)
{
    for (const TableRows *put = all; put->table; put++)
        if (!put_rows(database, put, error))
            return false;
    return true;
}

bool tables_put(Store *store, const TableRows *all, GError **error)
{
    return store_write(store, put_all, (void *)all, error);
}

bool table_put(Store *store, const Table *table, const void *const *rows, size_t count,
               GError **error)
{
    return tables_put(store, (TableRows[]){{table, rows, count}, {0}}, error);
}

bool table_put_unsynced(Store *store, const Table *table, const void *row, GError **error)
{
    return store_write_unsynced(store, put_all, (TableRows[]){{table, &row, 1}, {0}}, error);
}

static void *read_row(const Table *table, Statement *statement)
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

typedef struct {
    const Table *table;
    const char *sql;
    const Clause *clause;
    GPtrArray *rows; /* receives the result rows, if there are any */
} Query;

static bool run_query(Database *database, void *context, GError **error)
{
    const Query *query = context;
    g_autoptr(Statement) statement = statement_borrow(database, query->sql, error);
    int status;

    if (!statement)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(query->clause->values); i++)
        if (query->clause->values[i])
            sqlite3_bind_text(statement, i + 1, query->clause->values[i], -1, SQLITE_STATIC);
    while ((status = sqlite3_step(statement)) == SQLITE_ROW)
        g_ptr_array_add(query->rows, read_row(query->table, statement));
    return status == SQLITE_DONE || database_fail(database, error);
}

GPtrArray *table_select(Store *store, const Table *table, Clause clause, GError **error)
{
    g_autofree char *names = list_columns(table, "");
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s %s", names, table->name, clause.sql);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(table->free_row);

    return store_read(store, run_query, &(Query){table, sql, &clause, rows}, error)
               ? g_steal_pointer(&rows)
               : NULL;
}

bool table_delete(Store *store, const Table *table, Clause clause, GError **error)
{
    g_autofree char *sql = g_strdup_printf("DELETE FROM %s %s", table->name, clause.sql);

    return store_write(store, run_query, &(Query){table, sql, &clause, NULL}, error);
}
