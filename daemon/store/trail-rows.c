#include "daemon/store/trail-rows.h"

#include "daemon/store/table.h"

static const Column columns[] = {
    TEXT_COLUMN(TrailRow, name),
    INT_COLUMN(TrailRow, first),
    INT_COLUMN(TrailRow, last),
    TEXT_COLUMN(TrailRow, hash),
};

DEFINE_TABLE(trails, "trails", columns, TrailRow, trail_row_free);

TrailRow *trail_row_copy(const TrailRow *row)
{
    return table_copy_row(&trails, row);
}

bool store_put_trails(Store *store, const GPtrArray *rows, GError **error)
{
    return table_put(store, &trails, (const void *const *)rows->pdata, rows->len, error);
}

GPtrArray *store_trails(Store *store, GError **error)
{
    return table_select(store, &trails, (Clause){"ORDER BY name", {0}}, error);
}
