/* What tenants use, and how the host is doing. */
#include "common/quantity.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"
#include "daemon/sandbox/workspaces.h"
#include "daemon/vm/doctor.h"

/* The ids of the snapshots that hold the paused sandboxes in SCOPE. */
static GPtrArray *paused_in(Sandboxes *sandboxes, const char *scope)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, scope);
    GPtrArray *saved = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < live->len; i++) {
        Sandbox *sandbox = live->pdata[i];
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

        if (sandbox->row->saved)
            g_ptr_array_add(saved, g_strdup(sandbox->row->saved));
    }
    return saved;
}

Usage sandboxes_usage(Sandboxes *sandboxes, const char *scope)
{
    g_autoptr(GPtrArray) paused = paused_in(sandboxes, scope);

    return (Usage){admission_load(sandboxes->admission, scope), paused->len};
}

int64_t sandboxes_stored_bytes(Sandboxes *sandboxes, const char *tenant)
{
    Hypervisor *hypervisor = sandboxes->hypervisor;
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) all = snapshot_list(hypervisor);
    g_autoptr(GPtrArray) held = paused_in(sandboxes, tenant);
    g_autoptr(GPtrArray) snapshots = snapshots_list(sandboxes, tenant, NULL);
    int64_t bytes = templates_stored_bytes(sandboxes->templates, tenant) +
                    workspaces_stored_bytes(sandboxes->workspaces, tenant) +
                    seeds_stored_bytes(sandboxes->seeds, tenant);

    for (char **id = all; *id; id++)
        if (seeds_include(*id))
            snapshot_size(hypervisor, *id, counted);
    for (guint i = 0; snapshots && i < snapshots->len; i++)
        g_ptr_array_add(held, g_strdup(((SnapshotRow *)snapshots->pdata[i])->id));
    for (guint i = 0; i < held->len; i++)
        bytes += snapshot_size(hypervisor, held->pdata[i], counted).total;
    return bytes;
}

bool sandboxes_check_storage(Sandboxes *sandboxes, const char *tenant, GError **error)
{
    int64_t quota = tenants_quotas(sandboxes->tenants, tenant).stored_mb << 20;
    int64_t stored = quota ? sandboxes_stored_bytes(sandboxes, tenant) : 0;

    if (quota == 0 || stored < quota)
        return true;

    g_autofree char *quota_text = quantity_format_size(quota);
    g_autofree char *stored_text = quantity_format_size(stored);
    return fail(
        error, ERROR_QUOTA,
        "the tenant's quota is %s of storage, and it stores %s: remove templates, snapshots "
        "or paused sandboxes",
        quota_text, stored_text);
}

static bool check_no_templates(Sandboxes *sandboxes, const char *tenant, GError **error)
{
    sandboxes_collect_templates(sandboxes);
    return templates_stored_bytes(sandboxes->templates, tenant) == 0 ||
           fail(error, ERROR_CONFLICT, "the tenant %s has templates: remove them first", tenant);
}

bool sandboxes_check_tenant_unused(const char *tenant, void *sandboxes, GError **error)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant);
    g_autoptr(GPtrArray) snapshots = snapshots_list(sandboxes, tenant, error);

    return snapshots &&
           (live->len + snapshots->len == 0 ||
            fail(error, ERROR_CONFLICT,
                 "the tenant %s has %u sandboxes and %u snapshots: remove them first", tenant,
                 live->len, snapshots->len)) &&
           sandboxes_check_no_workspaces(sandboxes, tenant, error) &&
           check_no_templates(sandboxes, tenant, error);
}

bool sandboxes_check_ready(Sandboxes *sandboxes, GError **error)
{
    return admission_check_ready(sandboxes->admission, DEFAULT_MEMORY_MB, error);
}

const AdmissionLimits *sandboxes_limits(const Sandboxes *sandboxes)
{
    return &sandboxes->options.limits;
}

GArray *sandboxes_pools(Sandboxes *sandboxes)
{
    return pool_status(sandboxes->pool);
}

GArray *sandboxes_examine(const Sandboxes *sandboxes)
{
    GArray *findings = doctor_examine(sandboxes->hypervisor);
    g_autoptr(GPtrArray) all = templates_list(sandboxes->templates, NULL);
    guint templates = all->len;
    g_autoptr(GError) full = NULL;

    doctor_add(findings, "templates", templates ? FINDING_OK : FINDING_FAILED,
               "run scripts/quickstart, or set cache-dir, and restart hutchd", "%u installed",
               templates);
    if (admission_check_host(sandboxes->admission, &full))
        doctor_add(findings, "room", FINDING_OK, NULL,
                   "memory and disk are free for new sandboxes");
    else
        doctor_add(findings, "room", FINDING_FAILED, "remove sandboxes or snapshots", "%s",
                   full->message);
    return findings;
}
