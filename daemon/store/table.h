/* Maps a struct to a table's rows, for the files in this directory. The first column is the key. */
#pragma once

#include "daemon/store/store.h"

#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset;
    enum {
        COLUMN_TEXT, /* char *, which may be NULL */
        COLUMN_INT,  /* int64_t */
    } type;
} Column;

#define TEXT_COLUMN(type, member)                    \
    {                                                \
        #member, offsetof(type, member), COLUMN_TEXT \
    }
#define INT_COLUMN(type, member)                    \
    {                                               \
        #member, offsetof(type, member), COLUMN_INT \
    }

typedef struct {
    const char *name;
    const Column *columns;
    size_t column_count;
    size_t row_size;
    GDestroyNotify free_row;
} Table;

/* Defines VARIABLE, a Table of rows of TYPE, and the function FREE_ROW, which frees such a row. */
#define DEFINE_TABLE(variable, name, columns, Type, free_row)                          \
    static const Table variable;                                                       \
    void free_row(typeof(Type) *row)                                                   \
    {                                                                                  \
        table_free_row(&(variable), row);                                              \
    }                                                                                  \
    static const Table variable = {name, columns, G_N_ELEMENTS(columns), sizeof(Type), \
                                   (GDestroyNotify)(free_row)}

void *table_copy_row(const Table *table, const void *row);
void table_free_row(const Table *table, void *row);

/* Inserts or updates all COUNT rows, or none. A clash with a unique column is ERROR_EXISTS. */
bool table_put(Store *store, const Table *table, const void *const *rows, size_t count,
               GError **error);

/* The same for one row, as store_write_unsynced() does. */
bool table_put_unsynced(Store *store, const Table *table, const void *row, GError **error);

/* As table_put(), for the rows of several tables. ALL ends in a zeroed entry. */
typedef struct {
    const Table *table;
    const void *const *rows;
    size_t count;
} TableRows;

bool tables_put(Store *store, const TableRows *all, GError **error);

/* Constant SQL that follows the table's name, and the values of its ?1, ?2 and so on. */
typedef struct {
    const char *sql;
    const char *values[9];
} Clause;

/* For a clause whose ?1 is a scope (a tenant, or NULL for all), and whose ?2 is a prefix. */
#define ID_STARTS_WITH "id BETWEEN ?2 AND ?2 || 'g'"
#define IN_SCOPE "(?1 IS NULL OR tenant = ?1)"

GPtrArray *table_select(Store *store, const Table *table, Clause clause, GError **error);
bool table_delete(Store *store, const Table *table, Clause clause, GError **error);
