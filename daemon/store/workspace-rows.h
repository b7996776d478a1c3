/* What is stored of a workspace, beside its repository. */
#pragma once

#include "daemon/store/store.h"

typedef struct {
    char *id;
    char *tenant; /* "" for the operator's own */
    char *name;   /* unique within the tenant */
    char *secret; /* signs the tokens that open this workspace alone */
    char *grants; /* a JSON array of {key, access, pattern} */
    int64_t max_bytes, max_files;
    int64_t created_at;
} WorkspaceRow;

WorkspaceRow *workspace_row_copy(const WorkspaceRow *row);
void workspace_row_free(WorkspaceRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkspaceRow, workspace_row_free)

/* Fails with ERROR_EXISTS if the name is taken. */
bool store_put_workspace(Store *store, const WorkspaceRow *row, GError **error);
bool store_delete_workspace(Store *store, const char *id, GError **error);

/* An array that owns its rows, oldest first. */
GPtrArray *store_workspaces(Store *store, GError **error);
