/*
 * A sandbox's row carries its totals, and is committed with each change of state. So after a crash
 * the rows, of ended sandboxes too, tell the meter all that it missed.
 */
#include "daemon/sandbox/metering.h"

#include "daemon/sandbox/private.h"

#include <stdatomic.h>

enum {
    /* Reading what lies on disk takes time in proportion, so a tenant's is read that much less
     * often as it has more paused sandboxes. */
    PAUSED_PER_ROUND = 100,
    MAX_SKIPPED_ROUNDS = 19,
};

static Reading reading_of(const SandboxRow *row)
{
    int64_t time = row->ended_at ?: now_ms();

    return (Reading){
        .tenant = row->tenant,
        .sandbox = row->id,
        .name = row->name,
        .template = row->template,
        .task = row->task,
        .cpus = row->cpus,
        .memory_mb = row->memory_mb,
        /* One from a release without a meter has no totals, and counts from its present state. */
        .born_at = row->alive_ms ? row->created_at : row->running_since ?: row->paused_at ?: time,
        .time = time,
        .total_alive_ms = row_alive_ms(row, time),
        .total_cpu_ms = row->cpu_used_ms,
        .is_last = row->ended_at != 0,
    };
}

int64_t row_alive_ms(const SandboxRow *row, int64_t now)
{
    return row->alive_ms + (row->running_since ? MAX(0, now - row->running_since) : 0);
}

/* A build's disk is not the tenant's storage. */
static int64_t disk_of(const Sandbox *sandbox)
{
    return sandbox->enforcement.is_for_build ? 0 : sandbox->enforcement.disk_bytes;
}

static void book(Sandbox *sandbox, Reading reading, int64_t stored_bytes)
{
    reading.stored_bytes = stored_bytes;
    reading.disk_bytes = disk_of(sandbox);
    reading.sent_bytes = atomic_exchange(&sandbox->sent_bytes, 0);
    meter_record(sandbox->owner->options.meter, &reading);
}

int64_t sandbox_meter(Sandbox *sandbox)
{
    g_auto(SandboxInfo) info = sandbox_inspect(sandbox);

    sandbox_measure_disk(sandbox);
    info.row->cpu_used_ms = info.cpu_used_ms;
    book(sandbox, reading_of(info.row), info.stored_bytes);
    return info.stored_bytes ?: disk_of(sandbox);
}

void sandbox_meter_end(Sandbox *sandbox, const SandboxRow *ended)
{
    g_auto(SandboxInfo) before = sandbox_inspect(sandbox);

    sandbox_measure_disk(sandbox);
    book(sandbox, reading_of(ended), before.stored_bytes);
}

static void read_everything(Sandboxes *sandboxes, const TenantRow *tenant, const GPtrArray *live)
{
    int64_t elsewhere = sandboxes_stored_bytes(sandboxes, tenant->name);

    for (guint i = 0; i < live->len; i++)
        elsewhere -= sandbox_meter(live->pdata[i]);
    meter_record(sandboxes->options.meter, &(Reading){.tenant = tenant->name,
                                                      .born_at = tenant->created_at,
                                                      .time = now_ms(),
                                                      .stored_bytes = MAX(0, elsewhere)});
}

static bool has_run_lately(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return !sandbox->row->saved ||
           now_ms() - sandbox->row->paused_at < 2 * sandbox->owner->options.meter_interval_ms;
}

static void read_tenant(Sandboxes *sandboxes, const TenantRow *tenant, uint64_t round)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant->name);
    int64_t paused = sandboxes_holdings(sandboxes, tenant->name)->paused;

    if (round % (1 + MIN(paused / PAUSED_PER_ROUND, MAX_SKIPPED_ROUNDS)) == 0)
        read_everything(sandboxes, tenant, live);
    else
        for (guint i = 0; i < live->len; i++)
            if (has_run_lately(live->pdata[i]))
                sandbox_meter(live->pdata[i]);

    bool over = !meter_check_budget(sandboxes->options.meter, tenant->name, NULL);
    for (guint i = 0; i < live->len; i++)
        sandbox_enforce(live->pdata[i], LIMIT_BUDGET, (LimitReport){.is_chosen = over});
}

/* Round 0 skips nothing. */
static bool make_round(Sandboxes *sandboxes, const char *scope, uint64_t round, GError **error)
{
    g_autoptr(GPtrArray) tenants = tenants_list(sandboxes->tenants, error);

    if (!tenants)
        return false;
    if (!scope || !*scope)
        read_tenant(sandboxes, &(TenantRow){.name = ""}, round);
    for (guint i = 0; i < tenants->len; i++) {
        const TenantRow *tenant = tenants->pdata[i];

        if (!scope || g_str_equal(scope, tenant->name))
            read_tenant(sandboxes, tenant, round);
    }
    return meter_save(sandboxes->options.meter, error);
}

bool sandboxes_meter(Sandboxes *sandboxes, const char *scope, GError **error)
{
    return make_round(sandboxes, scope, 0, error);
}

GPtrArray *sandboxes_report_usage(Sandboxes *sandboxes, const UsageQuery *query, GError **error)
{
    return sandboxes_meter(sandboxes, query->tenant, error)
               ? store_sum_usage(sandboxes->store, query, error)
               : NULL;
}

static void *keep_metering(void *argument)
{
    Sandboxes *sandboxes = argument;

    for (uint64_t round = 1;; round++) {
        g_autoptr(GError) error = NULL;

        g_usleep(sandboxes->options.meter_interval_ms * 1000);
        if (!make_round(sandboxes, NULL, round, &error) ||
            !store_delete_usage_before(sandboxes->store,
                                       now_ms() - sandboxes->options.keep_usage_ms, &error))
            g_warning("cannot store the usage yet: %s", error->message);
    }
    return NULL;
}

bool sandboxes_start_metering(Sandboxes *sandboxes, GError **error)
{
    Meter *meter = sandboxes->options.meter;
    g_autoptr(GPtrArray) ended =
        store_sandboxes_ended_since(sandboxes->store, meter_saved_until(meter), error);

    if (!ended)
        return false;
    for (guint i = 0; i < ended->len; i++) {
        Reading reading = reading_of(ended->pdata[i]);

        if (reading.total_alive_ms > 0)
            meter_record(meter, &reading);
    }
    meter_save(meter, NULL);
    g_thread_unref(g_thread_new("meter", keep_metering, sandboxes));
    return true;
}
