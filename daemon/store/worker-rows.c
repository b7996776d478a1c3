#include "daemon/store/worker-rows.h"

#include "common/files.h"
#include "daemon/store/table.h"

typedef struct {
    char *version, *text;
} BundleRow;

static void bundle_row_free(BundleRow *row);

static const Column worker_columns[] = {
    TEXT_COLUMN(WorkerRow, id),        TEXT_COLUMN(WorkerRow, tenant),
    TEXT_COLUMN(WorkerRow, name),      TEXT_COLUMN(WorkerRow, secret),
    INT_COLUMN(WorkerRow, version),    TEXT_COLUMN(WorkerRow, key),
    INT_COLUMN(WorkerRow, created_at), INT_COLUMN(WorkerRow, deployed_at),
};

static const Column version_columns[] = {
    TEXT_COLUMN(WorkerVersionRow, id),        TEXT_COLUMN(WorkerVersionRow, worker),
    INT_COLUMN(WorkerVersionRow, number),     INT_COLUMN(WorkerVersionRow, previous),
    TEXT_COLUMN(WorkerVersionRow, key),       TEXT_COLUMN(WorkerVersionRow, options),
    INT_COLUMN(WorkerVersionRow, size_bytes), INT_COLUMN(WorkerVersionRow, created_at),
};

static const Column bundle_columns[] = {TEXT_COLUMN(BundleRow, version),
                                        TEXT_COLUMN(BundleRow, text)};

DEFINE_TABLE(workers, "workers", worker_columns, WorkerRow, worker_row_free);
DEFINE_TABLE(versions, "worker_versions", version_columns, WorkerVersionRow,
             worker_version_row_free);
DEFINE_TABLE(bundles, "worker_bundles", bundle_columns, BundleRow, bundle_row_free);

WorkerRow *worker_row_copy(const WorkerRow *row)
{
    return table_copy_row(&workers, row);
}

WorkerVersionRow *worker_version_row_copy(const WorkerVersionRow *row)
{
    return table_copy_row(&versions, row);
}

bool store_put_worker(Store *store, const WorkerRow *row, GError **error)
{
    return table_put(store, &workers, (const void *[]){row}, 1, error);
}

bool store_put_worker_version(Store *store, const WorkerRow *row, const WorkerVersionRow *version,
                              GBytes *bundle, GError **error)
{
    g_autofree char *text = g_strndup(g_bytes_get_data(bundle, NULL), g_bytes_get_size(bundle));
    BundleRow code = {version->id, text};
    const TableRows all[] = {
        {&workers, (const void *[]){row}, 1},
        {&versions, (const void *[]){version}, 1},
        {&bundles, (const void *[]){&code}, 1},
        {0},
    };

    return tables_put(store, all, error);
}

bool store_delete_worker(Store *store, const char *id, GError **error)
{
    return table_delete(store, &workers, (Clause){"WHERE id = ?1", {id}}, error);
}

bool store_delete_worker_version(Store *store, const char *id, GError **error)
{
    return table_delete(store, &versions, (Clause){"WHERE id = ?1", {id}}, error);
}

GPtrArray *store_workers(Store *store, GError **error)
{
    return table_select(store, &workers, (Clause){.sql = "ORDER BY created_at, rowid"}, error);
}

GPtrArray *store_worker_versions(Store *store, const char *worker, GError **error)
{
    return table_select(store, &versions, (Clause){"WHERE worker = ?1 ORDER BY number", {worker}},
                        error);
}

GBytes *store_worker_bundle(Store *store, const char *version, GError **error)
{
    g_autoptr(GPtrArray) rows =
        table_select(store, &bundles, (Clause){"WHERE version = ?1", {version}}, error);

    if (!rows || (rows->len == 0 && !fail(error, ERROR_NOT_FOUND, "that version's code is gone")))
        return NULL;

    char *text = g_steal_pointer(&((BundleRow *)rows->pdata[0])->text);
    return g_bytes_new_take(text, strlen(text));
}

char *worker_logs_directory(const char *state_dir)
{
    return files_path(state_dir, "worker-logs");
}
