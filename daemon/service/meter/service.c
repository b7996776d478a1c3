/*
 * A sandbox's row carries its totals, and is committed with each change of state. So after a crash
 * the rows, of ended sandboxes too, tell the meter all that it missed.
 */
#include "daemon/service/meter/service.h"

#include <stdatomic.h>

enum {
    /* Reading what lies on disk takes time in proportion, so a tenant's is read that much less
     * often as it has more paused sandboxes. */
    PAUSED_PER_ROUND = 100,
    MAX_SKIPPED_ROUNDS = 19,
};

/* One sandbox's. */
typedef struct {
    Sandbox *sandbox;
    Meter *meter;
    _Atomic int64_t sent_bytes; /* since the last reading */
} Metered;

static const Service service;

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
        /* One that has no totals yet counts from its present state. */
        .born_at = row->alive_ms ? row->created_at : row->running_since ?: row->paused_at ?: time,
        .time = time,
        .total_alive_ms = row_alive_ms(row, time),
        .total_cpu_ms = row->cpu_used_ms,
        .has_no_vcpus = row->runtime != NULL,
        .is_last = row->ended_at != 0,
    };
}

/* Returns the bytes that the sandbox stores. ENDED is its last row, or NULL. */
static int64_t read_sandbox(Metered *metered, const SandboxRow *ended)
{
    g_auto(SandboxInfo) info = sandbox_inspect(metered->sandbox);

    info.row->cpu_used_ms = info.cpu_used_ms;

    Reading reading = reading_of(ended ?: info.row);
    reading.stored_bytes = info.stored_bytes;
    reading.disk_bytes = sandbox_charged_disk(metered->sandbox);
    reading.sent_bytes = atomic_exchange(&metered->sent_bytes, 0);
    meter_record(metered->meter, &reading);
    return reading.stored_bytes ?: reading.disk_bytes;
}

static void read_everything(Sandboxes *sandboxes, Meter *meter, const TenantRow *tenant,
                            const GPtrArray *live)
{
    int64_t elsewhere = sandboxes_stored_bytes(sandboxes, tenant->name);

    for (guint i = 0; i < live->len; i++)
        elsewhere -= read_sandbox(sandbox_state(live->pdata[i], &service), NULL);
    meter_record(meter, &(Reading){.tenant = tenant->name,
                                   .born_at = tenant->created_at,
                                   .time = now_ms(),
                                   .stored_bytes = MAX(0, elsewhere)});
}

static bool has_run_within(Sandbox *sandbox, int64_t milliseconds)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    return !row->saved || now_ms() - row->paused_at < milliseconds;
}

static void read_tenant(Sandboxes *sandboxes, const TenantRow *tenant, uint64_t round)
{
    const MeteringOptions *options = sandboxes_context(sandboxes, &service);
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant->name);
    int64_t paused = sandboxes_count_paused(sandboxes, tenant->name);

    if (round % (1 + MIN(paused / PAUSED_PER_ROUND, MAX_SKIPPED_ROUNDS)) == 0)
        read_everything(sandboxes, options->meter, tenant, live);
    else
        for (guint i = 0; i < live->len; i++)
            if (has_run_within(live->pdata[i], 2 * options->interval_ms))
                read_sandbox(sandbox_state(live->pdata[i], &service), NULL);

    bool is_over = !meter_check_budget(options->meter, tenant->name, NULL);
    for (guint i = 0; i < live->len; i++)
        sandbox_set_over_budget(live->pdata[i], is_over);
}

/* Round 0 skips nothing. */
static bool make_round(Sandboxes *sandboxes, const char *scope, uint64_t round, GError **error)
{
    const MeteringOptions *options = sandboxes_context(sandboxes, &service);
    g_autoptr(GPtrArray) tenants = tenants_list(options->tenants, error);

    if (!tenants)
        return false;
    if (!scope || !*scope)
        read_tenant(sandboxes, &(TenantRow){.name = ""}, round);
    for (guint i = 0; i < tenants->len; i++) {
        const TenantRow *tenant = tenants->pdata[i];

        if (!scope || g_str_equal(scope, tenant->name))
            read_tenant(sandboxes, tenant, round);
    }
    return meter_save(options->meter, error);
}

GPtrArray *sandboxes_report_usage(Sandboxes *sandboxes, const UsageQuery *query, GError **error)
{
    const MeteringOptions *options = sandboxes_context(sandboxes, &service);

    return make_round(sandboxes, query->tenant, 0, error)
               ? store_sum_usage(options->store, query, error)
               : NULL;
}

static void *run_metering(void *sandboxes)
{
    const MeteringOptions *options = sandboxes_context(sandboxes, &service);

    for (uint64_t round = 1;; round++) {
        g_autoptr(GError) error = NULL;

        g_usleep(options->interval_ms * 1000);
        if (!make_round(sandboxes, NULL, round, &error) ||
            !store_delete_usage_before(options->store, now_ms() - options->keep_usage_ms, &error))
            g_warning("cannot store the usage yet: %s", error->message);
    }
    return NULL;
}

/* Records what a crash had lost. */
static bool start(void *context, Sandboxes *sandboxes, GError **error)
{
    const MeteringOptions *options = context;
    g_autoptr(GPtrArray) ended =
        store_sandboxes_ended_since(options->store, meter_saved_until(options->meter), error);

    if (!ended)
        return false;
    for (guint i = 0; i < ended->len; i++) {
        Reading reading = reading_of(ended->pdata[i]);

        if (reading.total_alive_ms > 0 || reading.total_cpu_ms > 0)
            meter_record(options->meter, &reading);
    }
    meter_save(options->meter, NULL);
    g_thread_unref(g_thread_new("meter", run_metering, sandboxes));
    return true;
}

static void stop(void *context G_GNUC_UNUSED, Sandboxes *sandboxes)
{
    make_round(sandboxes, NULL, 0, NULL);
}

void sandbox_count_sent(void *sandbox, int64_t bytes)
{
    ((Metered *)sandbox_state(sandbox, &service))->sent_bytes += bytes;
}

static bool admit(void *context, const SandboxRow *row, bool is_new G_GNUC_UNUSED, GError **error)
{
    return meter_check_budget(((MeteringOptions *)context)->meter, row->tenant, error);
}

static void *open_sandbox(void *context, Sandbox *sandbox, const SandboxRow *row)
{
    if (sandbox_row_is(row, STATE_ENDED))
        return NULL;
    return g_memdup2(&(Metered){sandbox, ((MeteringOptions *)context)->meter, 0}, sizeof(Metered));
}

/* After the resume, its snapshot's size is no longer known. */
static void before_resume(void *metered)
{
    read_sandbox(metered, NULL);
}

static void ended(void *metered, const SandboxRow *row)
{
    read_sandbox(metered, row);
}

static const Service service = {
    .serves_engines = true,
    .start = start,
    .stop = stop,
    .admit = admit,
    .open = open_sandbox,
    .close = g_free,
    .before_resume = before_resume,
    .ended = ended,
};

void metering_service_add(Sandboxes *sandboxes, const MeteringOptions *options)
{
    sandboxes_add_service(sandboxes, &service, g_memdup2(options, sizeof *options));
}
