#include "daemon/store/exposure-rows.h"

#include "daemon/store/table.h"

static const Column columns[] = {
    TEXT_COLUMN(ExposureRow, id),        TEXT_COLUMN(ExposureRow, sandbox),
    INT_COLUMN(ExposureRow, port),       TEXT_COLUMN(ExposureRow, token),
    INT_COLUMN(ExposureRow, is_public),  TEXT_COLUMN(ExposureRow, host),
    INT_COLUMN(ExposureRow, created_at), TEXT_COLUMN(ExposureRow, key),
};

DEFINE_TABLE(table, "exposures", columns, ExposureRow, exposure_row_free);

bool store_put_exposure(Store *store, const ExposureRow *row, GError **error)
{
    return table_put(store, &table, (const void *[]){row}, 1, error);
}

bool store_delete_exposure(Store *store, const char *id, GError **error)
{
    return table_delete(store, &table, (Clause){"WHERE id = ?1", {id}}, error);
}

GPtrArray *store_exposures(Store *store, const char *sandbox, GError **error)
{
    Clause clause = {"WHERE sandbox = ?1 ORDER BY port", {sandbox}};

    return table_select(store, &table, clause, error);
}

bool store_has_exposures(Store *store)
{
    g_autoptr(GPtrArray) rows = table_select(store, &table, (Clause){"LIMIT 1", {0}}, NULL);

    return rows && rows->len > 0;
}
