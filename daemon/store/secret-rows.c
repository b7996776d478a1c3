#include "daemon/store/secret-rows.h"

#include "daemon/store/table.h"

static const Column columns[] = {
    TEXT_COLUMN(SecretRow, id),        TEXT_COLUMN(SecretRow, tenant),
    TEXT_COLUMN(SecretRow, name),      TEXT_COLUMN(SecretRow, terms),
    TEXT_COLUMN(SecretRow, sealed),    INT_COLUMN(SecretRow, is_command),
    INT_COLUMN(SecretRow, expires_ms), INT_COLUMN(SecretRow, version),
    INT_COLUMN(SecretRow, created_at), INT_COLUMN(SecretRow, updated_at),
};

DEFINE_TABLE(table, "secrets", columns, SecretRow, secret_row_free);

bool store_put_secret(Store *store, const SecretRow *row, GError **error)
{
    return table_put(store, &table, (const void *[]){row}, 1, error);
}

bool store_delete_secret(Store *store, const char *id, GError **error)
{
    return table_delete(store, &table, (Clause){"WHERE id = ?1", {id}}, error);
}

GPtrArray *store_secrets(Store *store, const char *scope, GError **error)
{
    return table_select(store, &table, (Clause){"WHERE " IN_SCOPE " ORDER BY id", {scope}}, error);
}

GPtrArray *store_secret_with_id(Store *store, const char *id, GError **error)
{
    return table_select(store, &table, (Clause){"WHERE id = ?1", {id}}, error);
}
