#include "daemon/store/workspace-rows.h"

#include "daemon/store/table.h"

static const Column columns[] = {
    TEXT_COLUMN(WorkspaceRow, id),       TEXT_COLUMN(WorkspaceRow, tenant),
    TEXT_COLUMN(WorkspaceRow, name),     TEXT_COLUMN(WorkspaceRow, secret),
    TEXT_COLUMN(WorkspaceRow, grants),   INT_COLUMN(WorkspaceRow, max_bytes),
    INT_COLUMN(WorkspaceRow, max_files), INT_COLUMN(WorkspaceRow, created_at),
};

DEFINE_TABLE(table, "workspaces", columns, WorkspaceRow, workspace_row_free);

WorkspaceRow *workspace_row_copy(const WorkspaceRow *row)
{
    return table_copy_row(&table, row);
}

bool store_put_workspace(Store *store, const WorkspaceRow *row, GError **error)
{
    return table_put(store, &table, (const void *[]){row}, 1, error);
}

bool store_delete_workspace(Store *store, const char *id, GError **error)
{
    return table_delete(store, &table, (Clause){"WHERE id = ?1", {id}}, error);
}

GPtrArray *store_workspaces(Store *store, GError **error)
{
    return table_select(store, &table, (Clause){.sql = "ORDER BY created_at, rowid"}, error);
}
