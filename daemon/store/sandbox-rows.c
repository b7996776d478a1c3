#include "daemon/store/sandbox-rows.h"

#include "daemon/store/table.h"

static const Column columns[] = {
    TEXT_COLUMN(SandboxRow, id),
    TEXT_COLUMN(SandboxRow, tenant),
    TEXT_COLUMN(SandboxRow, name),
    TEXT_COLUMN(SandboxRow, token),
    TEXT_COLUMN(SandboxRow, state),
    TEXT_COLUMN(SandboxRow, reason),
    TEXT_COLUMN(SandboxRow, detail),
    TEXT_COLUMN(SandboxRow, template),
    TEXT_COLUMN(SandboxRow, template_version),
    TEXT_COLUMN(SandboxRow, origin),
    TEXT_COLUMN(SandboxRow, user),
    TEXT_COLUMN(SandboxRow, env),
    TEXT_COLUMN(SandboxRow, metadata),
    INT_COLUMN(SandboxRow, cpus),
    INT_COLUMN(SandboxRow, memory_mb),
    INT_COLUMN(SandboxRow, disk_mb),
    INT_COLUMN(SandboxRow, created_at),
    INT_COLUMN(SandboxRow, expires_at),
    INT_COLUMN(SandboxRow, ended_at),
    INT_COLUMN(SandboxRow, timeout_ms),
    INT_COLUMN(SandboxRow, cpu_time_ms),
    INT_COLUMN(SandboxRow, cpu_used_ms),
    INT_COLUMN(SandboxRow, pause_on_timeout),
    INT_COLUMN(SandboxRow, idle_pause_ms),
    INT_COLUMN(SandboxRow, wake),
    TEXT_COLUMN(SandboxRow, machine),
    INT_COLUMN(SandboxRow, machine_cpu_ms),
    TEXT_COLUMN(SandboxRow, boot_id),
    TEXT_COLUMN(SandboxRow, saved),
    INT_COLUMN(SandboxRow, pauses_cold),
    INT_COLUMN(SandboxRow, paused_at),
    INT_COLUMN(SandboxRow, resumes_cold),
    INT_COLUMN(SandboxRow, drained_ms),
    TEXT_COLUMN(SandboxRow, key),
    TEXT_COLUMN(SandboxRow, task),
    TEXT_COLUMN(SandboxRow, step),
    TEXT_COLUMN(SandboxRow, network),
    INT_COLUMN(SandboxRow, alive_ms),
    INT_COLUMN(SandboxRow, running_since),
    TEXT_COLUMN(SandboxRow, secrets),
    TEXT_COLUMN(SandboxRow, mounts),
    TEXT_COLUMN(SandboxRow, unsaved),
    TEXT_COLUMN(SandboxRow, datasets),
    TEXT_COLUMN(SandboxRow, runtime),
    TEXT_COLUMN(SandboxRow, worker),
    TEXT_COLUMN(SandboxRow, controller),
    TEXT_COLUMN(SandboxRow, outbound),
};

DEFINE_TABLE(table, "sandboxes", columns, SandboxRow, sandbox_row_free);

SandboxRow *sandbox_row_copy(const SandboxRow *row)
{
    return table_copy_row(&table, row);
}

bool sandbox_row_is(const SandboxRow *row, const char *state)
{
    return g_str_equal(row->state, state);
}

/* An isolate leaves nothing that outlasts the host's boot, and a sync would double its start. */
bool store_put_sandboxes(Store *store, SandboxRow *const *rows, size_t count, GError **error)
{
    if (count == 1 && rows[0]->runtime)
        return table_put_unsynced(store, &table, rows[0], error);
    return table_put(store, &table, (const void *const *)rows, count, error);
}

GPtrArray *store_live_sandboxes(Store *store, GError **error)
{
    return table_select(store, &table, (Clause){"WHERE state != 'ended'", {0}}, error);
}

GPtrArray *store_ended_sandboxes(Store *store, const char *scope, GError **error)
{
    Clause clause = {"WHERE state = 'ended' AND worker IS NULL AND " IN_SCOPE
                     " ORDER BY ended_at DESC LIMIT 1000",
                     {scope}};

    return table_select(store, &table, clause, error);
}

GPtrArray *store_sandboxes_ended_since(Store *store, int64_t time, GError **error)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, time);

    return table_select(store, &table, (Clause){"WHERE state = 'ended' AND ended_at >= ?1", {text}},
                        error);
}

/* In these two queries, the unary plus keeps SQLite from choosing the index on the state. */
GPtrArray *store_last_ended_sandbox_named(Store *store, const char *tenant, const char *name,
                                          GError **error)
{
    Clause clause = {
        "WHERE tenant = ?1 AND name = ?2 AND +state = 'ended' ORDER BY ended_at DESC LIMIT 1",
        {tenant, name}};

    return table_select(store, &table, clause, error);
}

GPtrArray *store_ended_sandboxes_with_prefix(Store *store, const char *scope, const char *prefix,
                                             GError **error)
{
    Clause clause = {"WHERE " ID_STARTS_WITH " AND +state = 'ended' AND " IN_SCOPE " LIMIT 2",
                     {scope, prefix}};

    return table_select(store, &table, clause, error);
}

bool store_trim_ended_sandboxes(Store *store, GError **error)
{
    Clause clause = {"WHERE id IN (SELECT id FROM ("
                     "  SELECT id, row_number()"
                     "    OVER (PARTITION BY tenant, worker IS NULL ORDER BY ended_at DESC) AS age"
                     "  FROM sandboxes WHERE state = 'ended') WHERE age > 10000)",
                     {0}};

    return table_delete(store, &table, clause, error);
}

bool store_delete_sandboxes_ended_before(Store *store, int64_t time, GError **error)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, time);
    Clause clause = {"WHERE state = 'ended' AND ended_at < CAST(?1 AS INTEGER)", {text}};

    return table_delete(store, &table, clause, error);
}
