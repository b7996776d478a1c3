#include "daemon/runtime/isolate/workerd.h"

#include "common/files.h"
#include "common/quantity.h"
#include "daemon/privsep/watchdog.h"
#include "daemon/runtime/isolate/config-file.h"
#include "daemon/service/script/config.h"

#include <sys/stat.h>

#define CONFIG_NAME "config"
#define CONFIG_PREFIX "config-"
#define ADDRESS(name) "unix:" JAIL_DIRECTORY "/" name

enum {
    /* What a process may use beyond its isolate's memory: workerd's own 10 MB, and the garbage
     * that V8 lets gather between two collections. */
    OVERHEAD_MB = 64,
    NS_PER_MS = 1000 * 1000,
    REMOVALS_AT_ONCE = 2,
    /* A removal takes some milliseconds of CPU time, so the reply to its caller goes first. */
    REMOVAL_DELAY_MS = 3,
    FINISH_TIMEOUT_MS = 10 * 1000,
};

struct Workerds {
    Runtime *runtime;
    Privileged *privileged;
    EngineMonitor *monitor;
    GThreadPool *removers;

    GMutex lock;
    GCond removed;
    unsigned removals; /* that have not finished */
};

typedef struct {
    Instance instance;
    Workerds *owner;
    int64_t claimed_at_ns;                  /* on its CPU clock */
    _Atomic int64_t cpu_time_ms, memory_mb; /* its sandbox's */
} Workerd;

typedef struct {
    char id[ID_LENGTH + 1];
    Deadline due;
} Removal;

static Workerd *self(Instance *instance)
{
    return (Workerd *)instance;
}

static char *directory_of(const Workerds *workerds, const char *id)
{
    return files_path(jail_isolates_dir(workerds->privileged), "%s", id);
}

/* After a failure the directory stays, so that the next hutchd tries again. */
static void remove_now(void *argument, void *context)
{
    Workerds *workerds = context;
    g_autofree Removal *removal = argument;
    const char *id = removal->id;
    g_autofree char *directory = directory_of(workerds, id);
    g_autoptr(GError) error = NULL;

    g_usleep(deadline_remaining(removal->due) * 1000UL);
    if (jail_remove(workerds->privileged, id, &error)) {
        watchdog_forget(workerds->privileged, id);
        files_remove(directory);
    } else {
        g_warning("cannot remove the isolate %s: %s", id, error->message);
    }

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workerds->lock);
    workerds->removals--;
    g_cond_broadcast(&workerds->removed);
}

static void remove_later(Workerds *workerds, const char *id)
{
    Removal removal = {.due = deadline_after(REMOVAL_DELAY_MS)};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workerds->lock);

    g_strlcpy(removal.id, id, sizeof removal.id);
    workerds->removals++;
    g_thread_pool_push(workerds->removers, g_memdup2(&removal, sizeof removal), NULL);
}

void workerds_sweep(Workerds *workerds, GHashTable *keep)
{
    g_auto(GStrv) names = files_list(jail_isolates_dir(workerds->privileged));

    for (char **name = names; *name; name++) {
        g_autofree char *path = directory_of(workerds, *name);

        if (g_str_has_prefix(*name, CONFIG_PREFIX))
            files_remove(path);
        else if (!g_hash_table_contains(keep, *name))
            remove_later(workerds, *name);
    }
}

void workerds_finish(Workerds *workerds)
{
    Deadline deadline = deadline_after(FINISH_TIMEOUT_MS);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workerds->lock);

    while (workerds->removals > 0 &&
           g_cond_wait_until(&workerds->removed, &workerds->lock, deadline * 1000))
        continue;
}

char *workerds_write_config(Workerds *workerds, int64_t memory_mb, GError **error)
{
    EngineAddresses addresses = {ADDRESS(ENGINE_MODULES_NAME), ADDRESS(ENGINE_BINDINGS_NAME),
                                 ADDRESS(ENGINE_EGRESS_NAME)};
    g_autoptr(GBytes) text = script_engine_config(addresses, memory_mb);
    g_autofree char *id = id_new();
    g_autofree char *path =
        files_path(jail_isolates_dir(workerds->privileged), CONFIG_PREFIX "%s", id);

    if (config_file_compile(workerds->privileged, text, path, deadline_after(START_TIMEOUT_MS),
                            error))
        return g_steal_pointer(&path);
    files_remove(path);
    return NULL;
}

static Instance *new_instance(Workerds *workerds, const char *id)
{
    Workerd *workerd = g_atomic_rc_box_new0(Workerd);

    workerd->instance = (Instance){workerds->runtime, .id = g_strdup(id)};
    workerd->owner = workerds;
    return &workerd->instance;
}

/* A process's directory in /proc belongs to its user. */
static bool watch(Instance *instance, JailedProcess process, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", process.pid);
    struct stat status;

    instance->pid = process.pid;
    instance->uid = stat(path, &status) == 0 ? status.st_uid : 0;
    return engine_watch(instance->engine, process, error);
}

static bool make_directory(const Instance *instance, const char *config, GError **error)
{
    g_autofree char *directory = directory_of(((const Workerd *)instance)->owner, instance->id);
    g_autofree char *link = files_path(directory, CONFIG_NAME);

    return files_make_directory(directory, 0755, error) && files_link(config, link, error);
}

static JailedProcess spawn(Instance *instance, int64_t memory_mb, GError **error)
{
    static const char *const arguments[] = {
        "serve",
        "--experimental",
        "--binary",
        CONFIG_NAME,
        "--socket-fd=" CONFIG_CONTROL_SOCKET "=3",
        "--socket-fd=" CONFIG_FETCH_SOCKET "=4",
        NULL,
    };
    static const int numbers[] = {STDOUT_FILENO, STDERR_FILENO, 3, 4};
    g_auto(EngineFds) ends = ENGINE_FDS_NONE;

    if (!engine_make_fds(instance->engine, &ends, error))
        return JAILED_PROCESS_NONE;

    int fds[] = {ends.output, ends.log, ends.control, ends.fetch};
    JailSpawn request = {arguments, fds, numbers, G_N_ELEMENTS(fds), memory_mb + OVERHEAD_MB};
    return jail_start_workerd(self(instance)->owner->privileged, instance->id, &request, error);
}

static bool warm_up(Instance *instance, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (script_warm_up(instance->engine, deadline_after(START_TIMEOUT_MS), &cause))
        return true;

    g_autofree char *log = engine_log_tail(instance->engine);
    return fail(error, ERROR_FAILED, "workerd did not start: %s%s%s", cause->message,
                *log ? ": " : "", log);
}

/* The watchdog's file is made now, so that a claim has only to write to it. */
Instance *workerd_start(Workerds *workerds, const char *config, int64_t memory_mb, GError **error)
{
    g_autofree char *id = id_new();
    g_autoptr(OwnedInstance) instance = new_instance(workerds, id);

    if (!make_directory(instance, config, error) ||
        !(instance->engine = engine_open(workerds->monitor, id, error)))
        return NULL;

    JailedProcess process = spawn(instance, memory_mb, error);
    if (process.pidfd < 0 || !watch(instance, process, error) ||
        !watchdog_set_deadline(workerds->privileged, id, (JailDeadline){.pid = process.pid},
                               error) ||
        !warm_up(instance, error))
        return NULL;
    return g_steal_pointer(&instance);
}

void workerd_note_claim(Instance *instance)
{
    self(instance)->claimed_at_ns = engine_cpu_ns(instance->engine);
}

Instance *workerd_adopt(Workerds *workerds, const char *id)
{
    JailedProcess process = privileged_adopt(workerds->privileged, id, 0);
    g_autoptr(GError) error = NULL;

    if (process.pidfd < 0)
        return NULL;

    g_autoptr(Instance) instance = new_instance(workerds, id);
    if (!(instance->engine = engine_open(workerds->monitor, id, &error)))
        jailed_process_clear(&process);
    else if (watch(instance, process, &error))
        return g_steal_pointer(&instance);
    g_warning("cannot adopt the isolate %s: %s", id, error->message);
    return NULL;
}

static void set_limits(Instance *instance, const SandboxRow *row)
{
    Workerd *workerd = self(instance);
    JailDeadline deadline = {instance->pid, .limits_each_request = true,
                             .expires_at_ms = row->expires_at, .cpu_limit_ms = row->cpu_time_ms};
    g_autoptr(GError) error = NULL;

    workerd->cpu_time_ms = row->cpu_time_ms;
    workerd->memory_mb = row->memory_mb;
    engine_set_limits(instance->engine, row->tenant,
                      (EngineLimits){row->cpu_time_ms, (row->memory_mb + OVERHEAD_MB) << 20});
    if (!watchdog_set_deadline(workerd->owner->privileged, instance->id, deadline, &error))
        g_warning("isolate %s: %s", instance->id, error->message);
}

static void kill_instance(Instance *instance)
{
    engine_kill(instance->engine, ENGINE_KILLED);
}

/* A start that failed may have left no process to kill. */
static void remove_instance(Instance *instance)
{
    if (instance->pid)
        engine_retire(instance->engine);
    remove_later(self(instance)->owner, instance->id);
}

static void clear(Instance *instance)
{
    g_clear_pointer(&instance->engine, engine_unref);
    g_free((char *)instance->id);
}

/* What it has used since its claim is rounded up, so that the briefest work shows. */
static int64_t cpu_ms(Instance *instance)
{
    int64_t before = self(instance)->claimed_at_ns;

    return before / NS_PER_MS +
           (engine_cpu_ns(instance->engine) - before + NS_PER_MS - 1) / NS_PER_MS;
}

static int64_t usage(Instance *instance, UsageKind kind)
{
    return kind == USAGE_CPU_MS   ? cpu_ms(instance)
           : kind == USAGE_MEMORY ? engine_memory(instance->engine)
                                  : 0;
}

static Footprint footprint(Instance *instance G_GNUC_UNUSED, GHashTable *counted G_GNUC_UNUSED)
{
    return (Footprint){0};
}

static bool await_exit(Instance *instance, Deadline deadline)
{
    return engine_await_exit(instance->engine, deadline);
}

static InstanceExit describe_exit(Instance *instance)
{
    g_autofree char *time = quantity_format_duration(self(instance)->cpu_time_ms);
    g_autofree char *memory = quantity_format_size(self(instance)->memory_mb << 20);

    switch (engine_fate(instance->engine)) {
    case ENGINE_OUT_OF_CPU_TIME:
        return (InstanceExit){EXITED_FOR_CPU_TIME,
                              g_strdup_printf("it used up its CPU time of %s for a request", time)};
    case ENGINE_OUT_OF_MEMORY:
        return (InstanceExit){EXITED_BY_CRASH,
                              g_strdup_printf("it ran out of memory: its limit is %s", memory)};
    case ENGINE_TIMED_OUT:
        return (InstanceExit){EXITED_FOR_TIMEOUT,
                              g_strdup("a cell or a program ran past its own time-out, and code "
                                       "that never waits cannot be interrupted")};
    default:
        return (InstanceExit){EXITED_BY_CRASH, g_strdup("its workerd process died")};
    }
}

Workerds *workerds_new(Runtime *runtime, Privileged *privileged, EngineMonitor *monitor)
{
    Workerds *workerds = g_new(Workerds, 1);

    *workerds = (Workerds){
        runtime, privileged, monitor,
        .removers = g_thread_pool_new(remove_now, workerds, REMOVALS_AT_ONCE, FALSE, NULL)};
    runtime->set_limits = set_limits;
    runtime->kill = kill_instance;
    runtime->remove = remove_instance;
    runtime->clear = clear;
    runtime->usage = usage;
    runtime->footprint = footprint;
    runtime->await_exit = await_exit;
    runtime->describe_exit = describe_exit;
    return workerds;
}
