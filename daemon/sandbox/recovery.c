/* Taking over from the last hutchd, however it ended. The rows say what should exist. */
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"

/* The supervisor gives an adopted sandbox its link, and checks its deadlines. */
static void recover(Sandboxes *sandboxes, const SandboxRow *row)
{
    bool running = sandbox_row_is(row, STATE_RUNNING);
    bool rebooted = running && !g_str_equal(row->boot_id, sandboxes->hypervisor->host.boot_id);
    Instance instance = {0};

    if (running && !rebooted)
        instance.machine = machine_adopt(sandboxes->hypervisor, row->machine);

    /* Nobody knows when a lost machine stopped, so it counts only up to its last reading. */
    SandboxRow *copy = sandbox_row_copy(row);
    if (!instance.machine)
        copy->running_since = 0;

    g_autoptr(Sandbox) sandbox = sandboxes_add(sandboxes, copy, &instance);
    if (running)
        admission_adopt(sandboxes->admission, row);
    if (rebooted)
        sandbox_end(sandbox, REASON_HOST_REBOOT, "the host was restarted while it ran");
    else if (running && !sandbox->instance.machine)
        sandbox_end(sandbox, REASON_CRASHED, "its machine stopped while hutchd was not running");
    else if (running)
        sandbox_emit(sandbox, NULL, "sandbox.adopted", NULL);
}

static bool sweep(Sandboxes *sandboxes, GError **error)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, NULL);
    g_autoptr(GPtrArray) snapshots = snapshots_list(sandboxes, NULL, error);
    g_autoptr(GHashTable) owned = g_hash_table_new(g_str_hash, g_str_equal);

    if (!snapshots)
        return false;
    for (guint i = 0; i < live->len; i++) {
        const SandboxRow *row = ((Sandbox *)live->pdata[i])->row;

        g_hash_table_add(owned, row->machine ?: row->saved);
    }
    for (guint i = 0; i < snapshots->len; i++)
        g_hash_table_add(owned, ((SnapshotRow *)snapshots->pdata[i])->id);

    machines_sweep(sandboxes->hypervisor, owned);

    g_auto(GStrv) ids = snapshot_list(sandboxes->hypervisor);
    for (char **id = ids; *id; id++)
        if (!g_hash_table_contains(owned, *id) && !seeds_include(*id))
            snapshot_remove(sandboxes->hypervisor, *id);
    return true;
}

bool sandboxes_recover(Sandboxes *sandboxes, GError **error)
{
    g_autoptr(GPtrArray) rows = store_live_sandboxes(sandboxes->store, error);

    for (guint i = 0; rows && i < rows->len; i++)
        recover(sandboxes, rows->pdata[i]);
    return rows && sweep(sandboxes, error);
}
