/* What tenants use, and how the host is doing. */
#include "daemon/runtime/vm/qemu/doctor.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"
#include "daemon/sandbox/workspaces.h"

Usage sandboxes_usage(Sandboxes *sandboxes, const char *scope)
{
    Load running = admission_load(sandboxes->admission, scope);

    if (scope)
        return (Usage){running, sandboxes_holdings(sandboxes, scope)->paused};

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);
    return (Usage){running,
                   g_tree_nnodes(sandboxes->by_id) - g_hash_table_size(sandboxes->running)};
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
