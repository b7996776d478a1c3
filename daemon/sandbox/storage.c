/*
 * What tenants store, and their quotas on that.
 *
 * To measure a tenant's snapshots and sandboxes, each of their files must be looked at. So a
 * request first tries a ceiling: the last measurement, plus the whole of all that was saved,
 * optimized or written since. A thread follows the running disks of tenants that have a quota.
 */
#include "common/quantity.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"

#include <stdatomic.h>

enum {
    TICK_MS = 100,
    FULL_CHECK_EVERY_TICKS = 10,
    /* Before a pause, a guest saves its workspaces and flushes its caches. */
    GRACE_BYTES = 256 << 20,
};

typedef struct {
    int64_t in_quota;
    int64_t besides; /* the memory files of running sandboxes, and the disks of builds */
} Stored;

/* The ids of the tenant's snapshots, and of those that hold its paused sandboxes. */
static GPtrArray *list_saved(Sandboxes *sandboxes, const char *tenant, const GPtrArray *live)
{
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

/* Snapshots are optimized in the background, for no known tenant, so that counts against every
 * ceiling. */
static int64_t ever_added(const Sandboxes *sandboxes, const TenantState *state)
{
    return state->ever_saved + sandboxes->runtime->optimized_bytes(sandboxes->runtime);
}

int64_t sandbox_measure_disk(Sandbox *sandbox)
{
    g_autoptr(Instance) instance = sandbox_ref_instance(sandbox);
    int64_t bytes = instance ? instance_usage(instance, USAGE_DISK) : 0;
    int64_t before = bytes ? atomic_exchange(&sandbox->enforcement.disk_bytes, bytes) : 0;

    if (bytes <= before)
        return bytes;

    TenantState *state = sandboxes_tenant_state(sandbox->facts.owner, sandbox->facts.tenant);
    state->use.disk += bytes - before;
    state->ever_saved += bytes - before;
    if (before == 0) {
        g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);

        /* A fork comes with a new copy of what its parent had written. */
        state->ever_saved += sandbox->runtime->footprint(instance, counted).disk;
    }
    return bytes;
}

int64_t sandbox_charged_disk(Sandbox *sandbox)
{
    sandbox_measure_disk(sandbox);
    return sandbox->enforcement.is_for_build ? 0 : sandbox->enforcement.disk_bytes;
}

static void add_running(Stored *stored, Sandbox *sandbox, GHashTable *counted)
{
    g_autoptr(Instance) instance = sandbox_ref_instance(sandbox);
    Footprint footprint =
        instance ? sandbox->runtime->footprint(instance, counted) : (Footprint){0};

    *(sandbox->enforcement.is_for_build ? &stored->besides : &stored->in_quota) += footprint.disk;
    stored->besides += footprint.state;
}

/* What they share with a template snapshot is not the tenant's. */
static Stored measure_sandboxes(Sandboxes *sandboxes, const char *tenant, TenantState *state)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant);
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    Stored stored = {0};

    for (guint i = 0; i < live->len; i++)
        sandbox_measure_disk(live->pdata[i]);

    int64_t added = ever_added(sandboxes, state);
    g_autoptr(GPtrArray) saved = list_saved(sandboxes, tenant, live);
    if (saved->len + live->len > 0)
        sandboxes->runtime->count_template_files(sandboxes->runtime, counted);
    for (guint i = 0; i < saved->len; i++)
        stored.in_quota +=
            sandboxes->runtime->snapshot_size(sandboxes->runtime, saved->pdata[i], counted).total;
    for (guint i = 0; i < live->len; i++)
        add_running(&stored, live->pdata[i], counted);
    state->overcounted = added - stored.in_quota;
    state->is_measured = true;
    return stored;
}

static int64_t measure_others(Sandboxes *sandboxes, const char *tenant)
{
    int64_t templates = templates_stored_bytes(sandboxes->options.templates, tenant);

    return templates +
           (templates ? sandboxes->runtime->template_bytes(sandboxes->runtime, tenant) : 0) +
           services_stored_bytes(&sandboxes->services, tenant);
}

int64_t sandboxes_stored_bytes(Sandboxes *sandboxes, const char *tenant)
{
    TenantState *state = sandboxes_tenant_state(sandboxes, tenant);
    int64_t others = measure_others(sandboxes, tenant);
    Stored stored = measure_sandboxes(sandboxes, tenant, state);

    state->use.disk = others + stored.in_quota + stored.besides;
    return others + stored.in_quota;
}

void sandboxes_note_saved(Sandboxes *sandboxes, const char *tenant, const char *snapshot)
{
    TenantState *state = sandboxes_tenant_state(sandboxes, tenant);
    SnapshotSize size = sandboxes->runtime->snapshot_size(sandboxes->runtime, snapshot, NULL);

    state->ever_saved += size.total;
    state->use.disk += size.own;
}

static bool is_surely_within(Sandboxes *sandboxes, const char *tenant, int64_t quota)
{
    const TenantState *state = sandboxes_tenant_state(sandboxes, tenant);

    if (!state->is_measured)
        return false;

    int64_t overcounted = state->overcounted;
    return ever_added(sandboxes, state) - overcounted + measure_others(sandboxes, tenant) < quota;
}

static int64_t quota_of(Sandboxes *sandboxes, const char *tenant)
{
    return tenants_quotas(sandboxes->options.tenants, tenant).stored_mb << 20;
}

/* What comes from a sandbox's disk is counted there already. */
int64_t sandboxes_room_left(Sandboxes *sandboxes, const char *tenant, const char *id, GError **why)
{
    g_autoptr(Sandbox) sandbox = id ? sandboxes_get(sandboxes, id) : NULL;
    int64_t on_host = sandboxes_disk_room(sandboxes, tenant, id != NULL,
                                          sandbox && SERVICES_ANY(&sandbox->services, is_saving));
    int64_t quota = quota_of(sandboxes, tenant);
    int64_t stored = quota ? sandboxes_stored_bytes(sandboxes, tenant) : 0;
    int64_t counted = sandbox ? sandbox->enforcement.disk_bytes : 0;
    int64_t in_quota = quota ? quota - MAX(0, stored - counted) : INT64_MAX;
    g_autofree char *size = quantity_format_size(quota);

    if (on_host < in_quota)
        fail(why, ERROR_HOST_DISK_FULL, "the host's disk has no room for this");
    else
        fail(why, ERROR_QUOTA,
             "the tenant's quota is %s of storage, and this would be more: prune old versions, or "
             "remove what is not needed",
             size);
    return MIN(on_host, in_quota);
}

bool sandboxes_check_storage_with(Sandboxes *sandboxes, const char *tenant, int64_t more,
                                  GError **error)
{
    int64_t quota = quota_of(sandboxes, tenant);

    /* Nothing can be taken off the ceiling, which lacks what the optimizing under way has written.
     */
    if (quota == 0 || is_surely_within(sandboxes, tenant, quota - MAX(more, 0)))
        return true;

    int64_t stored = sandboxes_stored_bytes(sandboxes, tenant) + more;
    if (stored < quota)
        return true;

    g_autofree char *quota_text = quantity_format_size(quota);
    g_autofree char *stored_text = quantity_format_size(stored);
    return fail(error, ERROR_QUOTA,
                "the tenant's quota is %s of storage, and it stores %s: remove templates, "
                "datasets, snapshots, workspaces or sandboxes, or have the quota raised",
                quota_text, stored_text);
}

bool sandboxes_check_storage(Sandboxes *sandboxes, const char *tenant, GError **error)
{
    return sandboxes_check_storage_with(sandboxes, tenant, 0, error);
}

/* The memory that its own pause wrote must not be what keeps it paused. */
bool sandbox_check_storage_to_run(Sandbox *sandbox, GError **error)
{
    const char *saved = sandbox->row->saved;
    int64_t freed = saved ? sandbox->runtime->snapshot_footprint(sandbox->runtime, saved).state : 0;

    return sandboxes_check_storage_with(sandbox->facts.owner, sandbox->facts.tenant, -freed, error);
}

static bool needs_report(Sandbox *sandbox, bool is_full_check)
{
    LimitState state = sandbox_limit_state(sandbox, LIMIT_STORAGE);

    return !sandbox->enforcement.is_for_build &&
           (sandbox_measure_disk(sandbox) != state.size || (is_full_check && state.applies));
}

static void enforce_quota(Sandboxes *sandboxes, const char *tenant, const GPtrArray *running,
                          bool is_full_check)
{
    bool has_quota = quota_of(sandboxes, tenant) > 0, is_due = !has_quota && is_full_check;

    for (guint i = 0; has_quota && i < running->len; i++)
        is_due |= needs_report(running->pdata[i], is_full_check);
    if (!is_due)
        return;

    bool is_reached = !sandboxes_check_storage(sandboxes, tenant, NULL);
    for (guint i = 0; i < running->len; i++) {
        Sandbox *sandbox = running->pdata[i];
        LimitReport report = {is_reached, false, sandbox->enforcement.disk_bytes, GRACE_BYTES};

        sandbox_enforce(sandbox, LIMIT_STORAGE,
                        has_quota && !sandbox->enforcement.is_for_build ? report
                                                                        : (LimitReport){0});
    }
}

static void enforce_quotas(Sandboxes *sandboxes, bool is_full_check)
{
    g_autoptr(GPtrArray) running = sandboxes_running(sandboxes);
    g_autoptr(GHashTable) by_tenant =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    GHashTableIter next;

    for (guint i = 0; i < running->len; i++) {
        Sandbox *sandbox = running->pdata[i];

        if (!sandbox->facts.has_guest)
            continue;
        if (!g_hash_table_contains(by_tenant, sandbox->facts.tenant))
            g_hash_table_insert(by_tenant, sandbox->facts.tenant, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_tenant, sandbox->facts.tenant), sandbox);
    }
    g_hash_table_iter_init(&next, by_tenant);
    for (void *tenant, *its; g_hash_table_iter_next(&next, &tenant, &its);)
        enforce_quota(sandboxes, tenant, its, is_full_check);
}

static void measure_every_tenant(Sandboxes *sandboxes)
{
    g_mutex_lock(&sandboxes->lock);
    g_autoptr(GList) tenants = g_hash_table_get_keys(sandboxes->tenant_states);
    g_mutex_unlock(&sandboxes->lock);

    for (GList *tenant = tenants; tenant; tenant = tenant->next)
        sandboxes_stored_bytes(sandboxes, tenant->data);
}

static void *watch(void *argument)
{
    Sandboxes *sandboxes = argument;
    int64_t was_free = 0;

    for (uint64_t tick = 0;; tick++) {
        bool is_full_check = tick % FULL_CHECK_EVERY_TICKS == 0;
        int64_t free = host_free_disk(sandboxes->options.limits.state_dir);

        if (is_full_check && sandboxes_disk_is_low(sandboxes))
            measure_every_tenant(sandboxes);
        if (is_full_check || free != was_free)
            enforce_quotas(sandboxes, is_full_check);
        was_free = free;
        g_usleep(TICK_MS * 1000);
    }
    return NULL;
}

void sandboxes_watch_storage(Sandboxes *sandboxes)
{
    g_thread_unref(g_thread_new("storage", watch, sandboxes));
}
