#include "daemon/store/tenant-rows.h"

#include "daemon/store/table.h"

#define QUOTA_COLUMN(member)                                           \
    {                                                                  \
        "max_" #member, offsetof(TenantRow, quotas.member), COLUMN_INT \
    }

static const Column tenant_columns[] = {
    TEXT_COLUMN(TenantRow, name),
    INT_COLUMN(TenantRow, created_at),
    QUOTA_COLUMN(sandboxes),
    QUOTA_COLUMN(cpus),
    QUOTA_COLUMN(memory_mb),
    QUOTA_COLUMN(stored_mb),
    QUOTA_COLUMN(requests_per_second),
    QUOTA_COLUMN(budget_cents),
    QUOTA_COLUMN(isolates),
};

static const Column key_columns[] = {
    TEXT_COLUMN(KeyRow, id),    TEXT_COLUMN(KeyRow, tenant),    TEXT_COLUMN(KeyRow, hash),
    TEXT_COLUMN(KeyRow, label), INT_COLUMN(KeyRow, created_at),
};

DEFINE_TABLE(tenants, "tenants", tenant_columns, TenantRow, tenant_row_free);
DEFINE_TABLE(keys, "keys", key_columns, KeyRow, key_row_free);

TenantRow *tenant_row_copy(const TenantRow *row)
{
    return table_copy_row(&tenants, row);
}

KeyRow *key_row_copy(const KeyRow *row)
{
    return table_copy_row(&keys, row);
}

bool store_put_tenant(Store *store, const TenantRow *row, GError **error)
{
    return table_put(store, &tenants, (const void *[]){row}, 1, error);
}

bool store_put_key(Store *store, const KeyRow *row, GError **error)
{
    return table_put(store, &keys, (const void *[]){row}, 1, error);
}

bool store_delete_tenant(Store *store, const char *name, GError **error)
{
    return table_delete(store, &tenants, (Clause){"WHERE name = ?1", {name}}, error);
}

bool store_delete_key(Store *store, const char *id, GError **error)
{
    return table_delete(store, &keys, (Clause){"WHERE id = ?1", {id}}, error);
}

GPtrArray *store_tenants(Store *store, GError **error)
{
    return table_select(store, &tenants, (Clause){"ORDER BY created_at, rowid", {0}}, error);
}

GPtrArray *store_keys(Store *store, GError **error)
{
    return table_select(store, &keys, (Clause){"ORDER BY created_at, rowid", {0}}, error);
}
