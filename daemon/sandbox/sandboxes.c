/* Starting and stopping the whole, and the limits on what a runtime starts by itself. */
#include "daemon/sandbox/private.h"

enum {
    /* Stopping is no worse than a crash, so an operation that takes longer is left behind. */
    CLOSE_TIMEOUT_MS = 20 * 1000
};

Sandboxes *sandboxes_new(const SandboxesOptions *options)
{
    Sandboxes *sandboxes = g_new(Sandboxes, 1);

    *sandboxes = (Sandboxes){
        .options = *options,
        .store = options->store,
        .runtime = options->runtimes[0],
        .admission = admission_new(&sandboxes->options.limits, options->tenants),
        .unstored_ends = g_async_queue_new(),
        .by_id = g_tree_new_full(compare_ids, NULL, NULL, (GDestroyNotify)sandbox_unref),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .running = g_hash_table_new(NULL, NULL),
        .tenant_states = g_hash_table_new(g_str_hash, g_str_equal),
    };
    sandboxes->options.limits.memory_cgroup = sandboxes->runtime->memory_cgroup;
    for (Runtime *const *each = options->runtimes; *each; each++)
        if ((*each)->limitations)
            admission_set_guestless_runtime(sandboxes->admission, *each);
    return sandboxes;
}

Runtime *sandboxes_runtime(const Sandboxes *sandboxes, const char *name)
{
    for (Runtime *const *each = sandboxes->options.runtimes; *each; each++)
        if (g_strcmp0((*each)->name, name) == 0)
            return *each;
    return NULL;
}

void sandboxes_add_service(Sandboxes *sandboxes, const Service *service, void *context)
{
    service_list_add(&sandboxes->services, service, context);
}

void *sandboxes_context(const Sandboxes *sandboxes, const Service *service)
{
    return service_data(&sandboxes->services, service);
}

Admission *sandboxes_admission(const Sandboxes *sandboxes)
{
    return sandboxes->admission;
}

const AdmissionLimits *sandboxes_limits(const Sandboxes *sandboxes)
{
    return &sandboxes->options.limits;
}

const SandboxesOptions *sandboxes_options(const Sandboxes *sandboxes)
{
    return &sandboxes->options;
}

static bool may_fill_pool(void *context, const char *tenant)
{
    Sandboxes *sandboxes = context;
    SandboxRow row = {.tenant = (char *)tenant};

    return admission_check_host(sandboxes->admission, NULL) &&
           SERVICES_ALL(&sandboxes->services, admit, &row, true, NULL);
}

/* The boot's snapshot is still to come, with its memory and a copy of its disk. */
static bool check_boot(void *sandboxes, const char *tenant, int64_t disk, int64_t memory,
                       GError **error)
{
    return sandboxes_check_storage_with(sandboxes, tenant, disk, error) &&
           sandboxes_check_disk_for(sandboxes, tenant, disk + memory, error) &&
           sandboxes_check_memory_with(sandboxes, tenant, memory, error);
}

static bool has_plenty(void *sandboxes)
{
    return admission_has_plenty(((Sandboxes *)sandboxes)->admission);
}

static void note_exit(void *sandboxes, const char *id)
{
    g_autoptr(Sandbox) sandbox = sandboxes_get(sandboxes, id);

    if (sandbox)
        sandbox_supervise_now(sandbox);
}

/* The boot counts as one of the tenant's sandboxes while it lasts. */
bool sandboxes_prepare_template(Sandboxes *sandboxes, Template *template, const Progress *progress,
                                GError **error)
{
    SandboxRow row = {.tenant = template->tenant,
                      .cpus = template->resources.cpus,
                      .memory_mb = template->resources.memory_mb};
    PoolKey key = {template, template->resources, .tenant = template->tenant};
    g_autoptr(Reservation) reservation = NULL;

    return SERVICES_ALL(&sandboxes->services, admit, &row, true, error) &&
           (reservation = admission_reserve(sandboxes->admission, &row, 1, error)) &&
           sandboxes->runtime->prepare_template(sandboxes->runtime, &key, progress, error);
}

/* The runtime collects unused templates, so it opens only once each live sandbox holds its own. */
bool sandboxes_start(Sandboxes *sandboxes, GError **error)
{
    g_autoptr(GHashTable) owned = sandboxes_recover(sandboxes, error);

    if (!owned || !SERVICES_ALL(&sandboxes->services, start, sandboxes, error))
        return false;
    for (Runtime **each = sandboxes->options.runtimes; *each; each++)
        (*each)->open(*each, owned,
                      (RuntimeLimits){may_fill_pool, check_boot, has_plenty, note_exit, sandboxes});
    sandboxes_supervise(sandboxes);
    sandboxes_start_housekeeping(sandboxes);
    sandboxes_watch_storage(sandboxes);
    sandboxes_watch_disk(sandboxes);
    sandboxes_watch_memory(sandboxes);
    return true;
}

void sandboxes_reconfigure(Sandboxes *sandboxes, const SandboxesOptions *options)
{
    AdmissionLimits *limits = &sandboxes->options.limits;

    limits->max_sandboxes = options->limits.max_sandboxes;
    limits->max_memory = options->limits.max_memory;
    limits->min_free_memory = options->limits.min_free_memory;
    limits->min_free_disk = options->limits.min_free_disk;
    sandboxes->options.keep_ended_ms = options->keep_ended_ms;
}

ShutdownGuard *shutdown_guard_take(Sandboxes *sandboxes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    while (sandboxes->closing)
        g_cond_wait(&sandboxes->changed, &sandboxes->lock);
    sandboxes->guards++;
    return sandboxes;
}

void shutdown_guard_release(ShutdownGuard *guard)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&guard->lock);

    guard->guards--;
    g_cond_broadcast(&guard->changed);
}

void sandboxes_close(Sandboxes *sandboxes)
{
    Deadline deadline = deadline_after(CLOSE_TIMEOUT_MS);

    g_mutex_lock(&sandboxes->lock);
    sandboxes->closing = true;
    while (sandboxes->guards > 0 &&
           g_cond_wait_until(&sandboxes->changed, &sandboxes->lock, deadline * 1000))
        continue;
    g_mutex_unlock(&sandboxes->lock);
    SERVICES_CALL(&sandboxes->services, stop, sandboxes);
    for (Runtime **each = sandboxes->options.runtimes; *each; each++)
        (*each)->close(*each);
}
