#include "daemon/store/cap-rows.h"

#include "daemon/store/table.h"

static void cap_row_free(void *row);

static const Column columns[] = {TEXT_COLUMN(CapRow, tenant), TEXT_COLUMN(CapRow, policy)};

static const Table table = {"network_caps", columns, G_N_ELEMENTS(columns), sizeof(CapRow),
                            cap_row_free};

static void cap_row_free(void *row)
{
    table_free_row(&table, row);
}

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
