#include "daemon/store/cap-rows.h"

#include "daemon/store/table.h"

static const Column columns[] = {TEXT_COLUMN(CapRow, tenant), TEXT_COLUMN(CapRow, policy)};

DEFINE_TABLE(table, "network_caps", columns, CapRow, cap_row_free);

bool store_put_cap(Store *store, const CapRow *row, GError **error)
{
    return table_put(store, &table, (const void *[]){row}, 1, error);
}

bool store_delete_cap(Store *store, const char *tenant, GError **error)
{
    return table_delete(store, &table, (Clause){"WHERE tenant = ?1", {tenant}}, error);
}

GPtrArray *store_caps(Store *store, GError **error)
{
    return table_select(store, &table, (Clause){"", {0}}, error);
}
