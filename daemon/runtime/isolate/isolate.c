#include "daemon/runtime/isolate/isolate.h"

#include "daemon/runtime/isolate/pool.h"

#define USE_A_MACHINE "use a machine for that, such as one of the template 'base'"

enum {
    MAX_ISOLATE_MEMORY_MB = 2048,
    DEFAULT_CPU_TIME_MS = 30 * 1000,
    MAX_CPU_TIME_MS = 5 * 60 * 1000,
};

typedef struct {
    Runtime runtime;
    Workerds *workerds;
    IsolatePool *pool;
    _Atomic int64_t max_isolates;
    RuntimeLimits limits;
    _Atomic bool is_open; /* and so has those limits */
} IsolateRuntime;

static IsolateRuntime *self(Runtime *runtime)
{
    return (IsolateRuntime *)runtime;
}

static void open_runtime(Runtime *runtime, GHashTable *keep, RuntimeLimits limits)
{
    self(runtime)->limits = limits;
    self(runtime)->is_open = true;
    workerds_sweep(self(runtime)->workerds, keep);
    isolate_pool_open(self(runtime)->pool, limits);
}

static void close_runtime(Runtime *runtime)
{
    isolate_pool_close(self(runtime)->pool);
    workerds_finish(self(runtime)->workerds);
}

static bool check_options(const SandboxSpec *spec, GError **error)
{
    bool has_datasets = spec->datasets && (!json_object_is_type(spec->datasets, json_type_array) ||
                                           json_object_array_length(spec->datasets) > 0);
    const struct {
        bool is_asked;
        const char *refusal;
    } options[] = {
        {spec->resources.cpus > 0, "computes on one thread, and takes no number of CPUs"},
        {spec->resources.disk_mb > 0, "has no disk to give a size"},
        {spec->pause_on_timeout || spec->idle_pause_ms || spec->wake, "cannot pause or wake"},
        {has_datasets, "cannot mount a dataset"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].is_asked)
            return fail(error, ERROR_UNSUPPORTED, "an isolate %s: " USE_A_MACHINE,
                        options[i].refusal);
    return true;
}

static bool plan(Runtime *runtime G_GNUC_UNUSED, const SandboxSpec *spec, SandboxRow *row,
                 GError **error)
{
    if (row->memory_mb > MAX_ISOLATE_MEMORY_MB)
        return fail(error, ERROR_INVALID,
                    "an isolate may have %d MB of memory at most, and a machine more",
                    MAX_ISOLATE_MEMORY_MB);
    if (row->cpu_time_ms > MAX_CPU_TIME_MS)
        return fail(error, ERROR_INVALID,
                    "an isolate may have 5 minutes of CPU time for a request at most, and a "
                    "machine more");
    row->cpu_time_ms = row->cpu_time_ms ?: DEFAULT_CPU_TIME_MS;
    row->disk_mb = 0;
    return check_options(spec, error);
}

/* The operator's own need no grant. */
static bool check_grant(const char *tenant, const Quotas *quotas, int64_t count, GError **error)
{
    if (*tenant && quotas->isolates == 0)
        return fail(error, ERROR_QUOTA,
                    "the tenant has not been granted isolates, which share the host's kernel: ask "
                    "the operator to run `hutch tenant set %s --isolates N`",
                    tenant);
    return !*tenant || count < quotas->isolates ||
           fail(error, ERROR_QUOTA_IN_USE,
                "the tenant's quota is %ld running isolates, and it has %ld: remove some, or ask "
                "the operator for more",
                quotas->isolates, count);
}

static bool check_capacity(Runtime *runtime, int64_t count, GError **error)
{
    int64_t most = self(runtime)->max_isolates;

    return count < most ||
           fail(error, most ? ERROR_HOST_FULL : ERROR_HOST_TOO_SMALL,
                "the host is full: one more would pass its max-isolates of %ld", most);
}

/* The sandbox has its instance's id, which is how an exit finds it. */
static Instance *create(Runtime *runtime, const PoolKey *key, char **id, GError **error)
{
    Instance *instance = isolate_pool_claim(self(runtime)->pool, key, error);

    if (instance) {
        workerd_note_claim(instance);
        *id = g_strdup(instance->id);
    }
    return instance;
}

static void report_exit(const char *id, void *context)
{
    IsolateRuntime *isolates = context;

    if (isolates->is_open)
        isolates->limits.exited(isolates->limits.context, id);
}

static Instance *adopt(Runtime *runtime, const char *id)
{
    return workerd_adopt(self(runtime)->workerds, id);
}

static const Runtime table = {
    .name = "isolate",
    .limitations = "an isolate runs only JavaScript and Wasm, and has no commands, files, ports or "
                   "snapshots, nor can it pause: " USE_A_MACHINE,
    .open = open_runtime,
    .close = close_runtime,
    .plan = plan,
    .check_grant = check_grant,
    .check_capacity = check_capacity,
    .create = create,
    .adopt = adopt,
};

Runtime *isolate_runtime_new(Privileged *privileged, Templates *templates, const char *boot_id,
                             const IsolateSettings *settings, GError **error)
{
    g_autofree IsolateRuntime *isolates = g_new0(IsolateRuntime, 1);
    EngineMonitor *monitor = engine_monitor_start(privileged, report_exit, isolates, error);

    if (!monitor)
        return NULL;
    isolates->runtime = table;
    isolates->runtime.boot_id = boot_id;
    isolates->workerds = workerds_new(&isolates->runtime, privileged, monitor);
    isolates->pool = isolate_pool_new(isolates->workerds, templates);
    isolate_runtime_reconfigure(&isolates->runtime, settings);
    return &g_steal_pointer(&isolates)->runtime;
}

void isolate_runtime_reconfigure(Runtime *runtime, const IsolateSettings *settings)
{
    self(runtime)->max_isolates = settings->max_isolates;
    isolate_pool_set_size(self(runtime)->pool, MIN(settings->pool_size, settings->max_isolates));
}

IsolateStatus isolate_runtime_status(Runtime *runtime)
{
    IsolateStatus status = {.max_isolates = self(runtime)->max_isolates};

    isolate_pool_count(self(runtime)->pool, &status.ready, &status.wanted);
    return status;
}
