/* Taking over from the last hutchd, however it ended. The rows say what should exist. */
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"

/* The supervisor gives an adopted sandbox its link, and checks its deadlines. */
static void recover(Sandboxes *sandboxes, const SandboxRow *row)
{
    Runtime *runtime = sandboxes_runtime(sandboxes, row->runtime);
    bool running = sandbox_row_is(row, STATE_RUNNING);
    bool rebooted = running && !g_str_equal(row->boot_id, runtime->boot_id);
    Instance *instance = running && !rebooted ? runtime->adopt(runtime, row->machine) : NULL;
    SandboxRow *copy = sandbox_row_copy(row);

    /* Nobody knows when a lost instance stopped, so it counts only up to its last reading. */
    if (!instance)
        copy->running_since = 0;

    g_autoptr(Sandbox) sandbox = sandboxes_add(sandboxes, copy, instance);
    G_GNUC_UNUSED g_autoptr(OperationLock) operation = operation_lock(sandbox, NULL);
    if (running)
        admission_adopt(sandboxes->admission, row);
    if (rebooted)
        sandbox_end(sandbox, REASON_HOST_REBOOT, "the host was restarted while it ran");
    else if (running && !instance)
        sandbox_end(sandbox, REASON_CRASHED,
                    sandbox->facts.has_guest ? "its machine stopped while hutchd was not running"
                                             : "its process died while hutchd was not running");
    else if (running)
        sandbox_emit(sandbox, NULL, "sandbox.adopted", NULL);
}

static GHashTable *list_owned(Sandboxes *sandboxes, GError **error)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, NULL);
    g_autoptr(GPtrArray) snapshots = snapshots_list(sandboxes, NULL, error);

    if (!snapshots)
        return NULL;

    GHashTable *owned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < live->len; i++) {
        const SandboxRow *row = ((Sandbox *)live->pdata[i])->row;

        g_hash_table_add(owned, g_strdup(row->machine ?: row->saved));
    }
    for (guint i = 0; i < snapshots->len; i++)
        g_hash_table_add(owned, g_strdup(((SnapshotRow *)snapshots->pdata[i])->id));
    return owned;
}

GHashTable *sandboxes_recover(Sandboxes *sandboxes, GError **error)
{
    g_autoptr(GPtrArray) rows = store_live_sandboxes(sandboxes->store, error);

    for (guint i = 0; rows && i < rows->len; i++)
        recover(sandboxes, rows->pdata[i]);
    return rows ? list_owned(sandboxes, error) : NULL;
}
