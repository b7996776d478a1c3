#include "daemon/runtime/vm/warm-vm.h"

#include "common/timestamp.h"

enum {
    /* A tenant's template runs the tenant's code, which nobody pays for until it is claimed.
     * Starting the vCPUs again would slow a claim, so only a guest that uses this much is stopped.
     */
    CPU_ALLOWANCE_MS = 1000,
    /* A guest's clock drifts, and misses the steps of the host's. */
    SET_CLOCK_EVERY_MS = 5 * 60 * 1000,
    MAX_STEP_MS = 100,
};

static void note_clock_set(WarmVm *warm)
{
    warm->set_at = deadline_after(0);
    warm->set_to_ms = now_ms();
}

WarmVm *warm_vm_start(TemplateSnapshots *snapshots, const PoolKey *key, const Progress *progress,
                      GError **error)
{
    g_autoptr(WarmVm) warm = g_new0(WarmVm, 1);

    warm->id = id_new();
    warm->instance = template_snapshots_restore(snapshots, key, progress, warm->id, error);
    if (!warm->instance)
        return NULL;
    note_clock_set(warm);
    return g_steal_pointer(&warm);
}

void warm_vm_free(WarmVm *warm)
{
    g_clear_pointer(&warm->instance, instance_destroy);
    g_free(warm->id);
    g_free(warm);
}

void warm_vm_limit_cpu(WarmVm *warm)
{
    warm->cpu_limit_ms = instance_usage(warm->instance, USAGE_CPU_MS) + CPU_ALLOWANCE_MS;
}

static bool has_link(const WarmVm *warm)
{
    return guest_condition(warm->instance->guest) == GUEST_CONNECTED;
}

static bool is_busy(const WarmVm *warm)
{
    return warm->cpu_limit_ms && instance_usage(warm->instance, USAGE_CPU_MS) > warm->cpu_limit_ms;
}

static bool is_clock_stale(const WarmVm *warm)
{
    int64_t age_ms = deadline_after(0) - warm->set_at;
    int64_t step_ms = now_ms() - warm->set_to_ms - age_ms;

    return age_ms > SET_CLOCK_EVERY_MS || ABS(step_ms) > MAX_STEP_MS;
}

static bool set_clock(WarmVm *warm)
{
    note_clock_set(warm);
    return guest_thaw(warm->instance->guest, NULL);
}

bool warm_vm_needs_maintenance(const WarmVm *warm)
{
    return !has_link(warm) || (!warm->stopped && (is_busy(warm) || is_clock_stale(warm)));
}

bool warm_vm_maintain(WarmVm *warm)
{
    if (!has_link(warm))
        return false;
    if (!is_busy(warm))
        return set_clock(warm);
    warm->stopped = true;
    return warm->instance->runtime->stop(warm->instance, NULL);
}

bool warm_vm_activate(WarmVm *warm)
{
    if (!has_link(warm) || instance_has_exited(warm->instance))
        return false;
    if (warm->stopped)
        return warm->instance->runtime->run(warm->instance, NULL) && set_clock(warm);
    return !is_clock_stale(warm) || set_clock(warm);
}
