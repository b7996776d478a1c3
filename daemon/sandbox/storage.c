/*
 * What tenants store, and their quotas on that.
 *
 * To measure a tenant's snapshots and paused sandboxes, each of their files must be looked at. So a
 * request first tries a ceiling: the last measurement, plus the whole of all that was saved or
 * joined since.
 */
#include "common/quantity.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"
#include "daemon/sandbox/workspaces.h"
#include "daemon/vm/snapshot.h"

/* The ids of the tenant's snapshots, and of those that hold its paused sandboxes. */
static GPtrArray *list_saved(Sandboxes *sandboxes, const char *tenant)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant);
    g_autoptr(GPtrArray) snapshots = snapshots_list(sandboxes, tenant, NULL);
    GPtrArray *saved = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < live->len; i++) {
        Sandbox *sandbox = live->pdata[i];
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

        if (sandbox->row->saved)
            g_ptr_array_add(saved, g_strdup(sandbox->row->saved));
    }
    for (guint i = 0; snapshots && i < snapshots->len; i++)
        g_ptr_array_add(saved, g_strdup(((SnapshotRow *)snapshots->pdata[i])->id));
    return saved;
}

/* Joins happen in the background and name no tenant, so each counts against every ceiling. */
static int64_t ever_added(const Sandboxes *sandboxes, const Holdings *holdings)
{
    return holdings->ever_saved + snapshot_joined_bytes(sandboxes->hypervisor);
}

/* What they share with a seed is not the tenant's. */
static int64_t measure_saved(Sandboxes *sandboxes, const char *tenant)
{
    Hypervisor *hypervisor = sandboxes->hypervisor;
    Holdings *holdings = sandboxes_holdings(sandboxes, tenant);
    int64_t added = ever_added(sandboxes, holdings), bytes = 0;
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) saved = list_saved(sandboxes, tenant);

    if (saved->len > 0)
        seeds_note_files(sandboxes->seeds, counted);
    for (guint i = 0; i < saved->len; i++)
        bytes += snapshot_size(hypervisor, saved->pdata[i], counted).total;
    holdings->overcounted = added - bytes;
    holdings->is_measured = true;
    return bytes;
}

static int64_t measure_others(Sandboxes *sandboxes, const char *tenant)
{
    int64_t templates = templates_stored_bytes(sandboxes->templates, tenant);

    return templates + (templates ? seeds_stored_bytes(sandboxes->seeds, tenant) : 0) +
           workspaces_stored_bytes(sandboxes->workspaces, tenant);
}

int64_t sandboxes_stored_bytes(Sandboxes *sandboxes, const char *tenant)
{
    return measure_saved(sandboxes, tenant) + measure_others(sandboxes, tenant);
}

void sandboxes_note_saved(Sandboxes *sandboxes, const char *tenant, const char *snapshot)
{
    sandboxes_holdings(sandboxes, tenant)->ever_saved +=
        snapshot_size(sandboxes->hypervisor, snapshot, NULL).total;
}

static bool is_surely_within(Sandboxes *sandboxes, const char *tenant, int64_t quota)
{
    const Holdings *holdings = sandboxes_holdings(sandboxes, tenant);

    if (!holdings->is_measured)
        return false;

    int64_t overcounted = holdings->overcounted;
    return ever_added(sandboxes, holdings) - overcounted + measure_others(sandboxes, tenant) <
           quota;
}

bool sandboxes_check_storage(Sandboxes *sandboxes, const char *tenant, GError **error)
{
    int64_t quota = tenants_quotas(sandboxes->tenants, tenant).stored_mb << 20;

    if (quota == 0 || is_surely_within(sandboxes, tenant, quota))
        return true;

    int64_t stored = sandboxes_stored_bytes(sandboxes, tenant);
    if (stored < quota)
        return true;

    g_autofree char *quota_text = quantity_format_size(quota);
    g_autofree char *stored_text = quantity_format_size(stored);
    return fail(
        error, ERROR_QUOTA,
        "the tenant's quota is %s of storage, and it stores %s: remove templates, snapshots "
        "or paused sandboxes",
        quota_text, stored_text);
}
