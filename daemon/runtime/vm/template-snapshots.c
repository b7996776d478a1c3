#include "daemon/runtime/vm/template-snapshots.h"

#include "common/timestamp.h"
#include "daemon/runtime/vm/boot-monitor.h"
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/runtime/vm/shares.h"
#include "daemon/runtime/vm/vm-instance.h"
#include "daemon/service/command/startup.h"

#define SNAPSHOT_PREFIX "template-"

enum {
    MAX_CACHED_SNAPSHOTS = 24,
    HASH_DIGITS = 16,
    CANCEL_CHECK_MS = 200,
};

/* A tenant's use of a cached snapshot. The snapshot stays while it has any. */
typedef struct {
    Share share;
    char *snapshot;
} Use;

struct TemplateSnapshots {
    TemplateSnapshotsOptions options;
    char *boot_key;

    GMutex lock;
    GCond changed;
    GHashTable
        *locked_names; /* the template snapshots that a thread is checking, making or removing */
    GPtrArray *pinned; /* the template snapshot of each request that is under way */
    GPtrArray *uses;
};

static void use_free(void *argument)
{
    Use *use = argument;

    g_free(use->share.tenant);
    g_free(use->snapshot);
    g_free(use);
}

/* What the names of all the template's snapshots start with. */
static char *prefix_of(const TemplateSnapshots *snapshots, const Template *template)
{
    g_autofree char *inputs = g_strconcat(snapshots->boot_key, template->image,
                                          template->version ?: template->description, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, inputs, -1);

    return g_strdup_printf(SNAPSHOT_PREFIX "%.*s-", HASH_DIGITS, hash);
}

static char *name_of(const TemplateSnapshots *snapshots, const Template *template,
                     const Resources *resources)
{
    g_autofree char *prefix = prefix_of(snapshots, template);

    return g_strdup_printf("%s%d-%d-%d", prefix, (int)resources->cpus, (int)resources->memory_mb,
                           (int)resources->disk_mb);
}

bool is_template_snapshot(const char *snapshot)
{
    return g_str_has_prefix(snapshot, SNAPSHOT_PREFIX) && !strchr(snapshot, '.');
}

/* The templates in SCOPE, by that prefix. */
static GHashTable *map_by_prefix(const TemplateSnapshots *snapshots, const char *scope)
{
    g_autoptr(GPtrArray) list = templates_list(snapshots->options.templates, scope);
    GHashTable *by_prefix =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)template_unref);

    for (guint i = 0; i < list->len; i++)
        if (((Template *)list->pdata[i])->image)
            g_hash_table_insert(by_prefix, prefix_of(snapshots, list->pdata[i]),
                                template_ref(list->pdata[i]));
    return by_prefix;
}

static const Template *template_of(GHashTable *by_prefix, const char *snapshot)
{
    g_autofree char *prefix = g_strndup(snapshot, strlen(SNAPSHOT_PREFIX "-") + HASH_DIGITS);

    return g_hash_table_lookup(by_prefix, prefix);
}

/* A NULL TENANT is any. */
static Use *find_use(const TemplateSnapshots *snapshots, const char *snapshot, const char *tenant)
{
    for (guint i = 0; i < snapshots->uses->len; i++) {
        Use *use = snapshots->uses->pdata[i];

        if (g_str_equal(use->snapshot, snapshot) &&
            (!tenant || g_str_equal(use->share.tenant, tenant)))
            return use;
    }
    return NULL;
}

static void note_use(TemplateSnapshots *snapshots, const char *snapshot, const char *tenant,
                     int64_t time)
{
    Use *use = find_use(snapshots, snapshot, tenant);

    if (!use) {
        use = g_memdup2(&(Use){{g_strdup(tenant), .wanted = 1}, g_strdup(snapshot)}, sizeof *use);
        g_ptr_array_add(snapshots->uses, use);
    }
    use->share.used_at = time;
}

/* Who asked for a built-in template's snapshots is not stored, so those become the
 * operator's. */
static void load_existing(TemplateSnapshots *snapshots)
{
    g_autoptr(GHashTable) by_prefix = map_by_prefix(snapshots, NULL);
    g_auto(GStrv) ids = snapshot_list(snapshots->options.hypervisor);

    for (char **id = ids; *id; id++) {
        if (!is_template_snapshot(*id))
            continue;

        const Template *template = template_of(by_prefix, *id);
        g_autofree char *own = template ? name_of(snapshots, template, &template->resources) : NULL;
        if (!template)
            snapshot_remove(snapshots->options.hypervisor, *id);
        else if (!g_str_equal(*id, own))
            note_use(snapshots, *id, template->tenant ?: "",
                     snapshot_last_used(snapshots->options.hypervisor, *id) * G_USEC_PER_SEC);
    }
}

TemplateSnapshots *template_snapshots_open(const TemplateSnapshotsOptions *options, GError **error)
{
    char *boot_key = hypervisor_boot_key(options->hypervisor, error);

    if (!boot_key)
        return NULL;

    TemplateSnapshots *snapshots = g_new(TemplateSnapshots, 1);
    *snapshots = (TemplateSnapshots){
        .options = *options,
        .boot_key = boot_key,
        .locked_names = g_hash_table_new(g_str_hash, g_str_equal),
        .pinned = g_ptr_array_new(),
        .uses = g_ptr_array_new_with_free_func(use_free),
    };
    load_existing(snapshots);
    return snapshots;
}

static void unlock_name(TemplateSnapshots *snapshots, const char *snapshot)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshots->lock);

    g_hash_table_remove(snapshots->locked_names, snapshot);
    g_cond_broadcast(&snapshots->changed);
}

typedef struct {
    TemplateSnapshots *snapshots;
    char *snapshot;
} Eviction;

static bool lock_if_unused(TemplateSnapshots *snapshots, char *snapshot)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshots->lock);

    return !find_use(snapshots, snapshot, NULL) &&
           !g_hash_table_contains(snapshots->locked_names, snapshot) &&
           !g_ptr_array_find_with_equal_func(snapshots->pinned, snapshot, g_str_equal, NULL) &&
           g_hash_table_add(snapshots->locked_names, snapshot);
}

/* A request may have come for it meanwhile. That one evicts it again when it is done. */
static void run_eviction(void *argument)
{
    g_autofree Eviction *eviction = argument;
    g_autofree char *snapshot = eviction->snapshot;

    if (!lock_if_unused(eviction->snapshots, snapshot))
        return;
    snapshot_remove(eviction->snapshots->options.hypervisor, snapshot);
    unlock_name(eviction->snapshots, snapshot);
}

/* Under the lock. */
static void evict_if_unused(TemplateSnapshots *snapshots, const char *snapshot)
{
    if (!find_use(snapshots, snapshot, NULL))
        background_add(snapshots->options.hypervisor->background, run_eviction,
                       g_memdup2(&(Eviction){snapshots, g_strdup(snapshot)}, sizeof(Eviction)));
}

/* While a request has one of these, its template snapshot is not evicted. */
typedef struct {
    TemplateSnapshots *snapshots;
    char *snapshot;
    bool is_cached;
} Pin;

static Pin pin_begin(TemplateSnapshots *snapshots, const PoolKey *key)
{
    Pin pin = {snapshots, name_of(snapshots, key->template, &key->resources),
               !template_has_resources(key->template, &key->resources)};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshots->lock);

    g_ptr_array_add(snapshots->pinned, pin.snapshot);
    return pin;
}

static void pin_end(Pin *pin)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pin->snapshots->lock);

    g_ptr_array_remove_fast(pin->snapshots->pinned, pin->snapshot);
    if (pin->is_cached)
        evict_if_unused(pin->snapshots, pin->snapshot);
    g_free(pin->snapshot);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pin, pin_end)

static void keep_cached(TemplateSnapshots *snapshots, const char *snapshot, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshots->lock);

    note_use(snapshots, snapshot, tenant, g_get_real_time());
    shares_divide(snapshots->uses, MAX_CACHED_SNAPSHOTS, MAX_CACHED_SNAPSHOTS);
    for (guint i = snapshots->uses->len; i-- > 0;) {
        if (((Use *)snapshots->uses->pdata[i])->share.granted)
            continue;

        Use *use = g_ptr_array_steal_index(snapshots->uses, i);
        evict_if_unused(snapshots, use->snapshot);
        use_free(use);
    }
}

static bool prepare(Instance *instance, const Template *template, const Progress *progress,
                    GError **error)
{
    /* A server expects a host name and `localhost`, which come with an identity. */
    const char *id = template->tenant || template->has_start ? template->image : NULL;

    if (!instance_start(instance, id, WARM_TIMEOUT_MS, error))
        return false;
    guest_refuse_streams(instance->guest);
    return (template->starts_at_create ||
            startup_start(instance->guest, template, NULL, progress, error)) &&
           startup_warm(instance->guest, template, progress, error) &&
           (guest_freeze(instance->guest, WARM_TIMEOUT_MS) ||
            fail(error, ERROR_GUEST_FAILED, "the guest did not write out its disk"));
}

static bool prepare_within_limits(TemplateSnapshots *snapshots, Instance *instance,
                                  const Template *template, const Progress *progress,
                                  GError **error)
{
    if (!template->tenant || template->internal)
        return prepare(instance, template, progress, error);

    BootMonitor *watch = boot_monitor_start(snapshots->options.limits, template->tenant, instance);
    bool prepared = prepare(instance, template, progress, error);
    return boot_monitor_finish(watch, error) && prepared;
}

/* A boot that runs a tenant's commands is metered like a sandbox that has ended. */
static void record_usage(const TemplateSnapshots *snapshots, const PoolKey *key, Instance *instance,
                         int64_t born_at)
{
    int64_t now = now_ms();

    if (key->template->tenant && !key->template->internal)
        meter_record(snapshots->options.meter,
                     &(Reading){.tenant = key->tenant,
                                .sandbox = instance->id,
                                .template = key->template->name,
                                .cpus = key->resources.cpus,
                                .memory_mb = key->resources.memory_mb,
                                .born_at = born_at,
                                .time = now,
                                .total_alive_ms = now - born_at,
                                .total_cpu_ms = instance_usage(instance, USAGE_CPU_MS),
                                .is_last = true});
}

static bool make(TemplateSnapshots *snapshots, const PoolKey *key, const Progress *progress,
                 const char *snapshot, GError **error)
{
    Hypervisor *hypervisor = snapshots->options.hypervisor;
    const Template *template = key->template;
    g_autofree char *line =
        g_strdup_printf("booting the template %s with %d vCPUs and %d MB, once", template->name,
                        (int)key->resources.cpus, (int)key->resources.memory_mb);

    g_message("%s", line);
    progress_log(progress, "%s", line);
    snapshot_remove(hypervisor, snapshot);

    Runtime *runtime = snapshots->options.runtime;
    g_autoptr(OwnedInstance) instance =
        vm_instance_new(runtime, machine_boot(hypervisor, template->image, &key->resources, error));
    int64_t born_at = now_ms();
    bool prepared =
        instance && prepare_within_limits(snapshots, instance, template, progress, error);

    if (instance)
        record_usage(snapshots, key, instance, born_at);
    if (!prepared || !runtime->save(instance, snapshot, true, error))
        return fail_within(error, "cannot prepare the template %s", template->name);
    snapshot_merge(hypervisor, snapshot);
    return true;
}

static bool lock_name(TemplateSnapshots *snapshots, char *snapshot, const Progress *progress,
                      GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshots->lock);

    while (g_hash_table_contains(snapshots->locked_names, snapshot)) {
        if (!progress_wait(progress, 0, error))
            return false;
        g_cond_wait_until(&snapshots->changed, &snapshots->lock,
                          deadline_after(CANCEL_CHECK_MS) * 1000);
    }
    return g_hash_table_add(snapshots->locked_names, snapshot);
}

static bool ensure(const Pin *pin, const PoolKey *key, const Progress *progress, GError **error)
{
    TemplateSnapshots *snapshots = pin->snapshots;

    if (!lock_name(snapshots, pin->snapshot, progress, error))
        return false;

    bool ok = snapshot_check(snapshots->options.hypervisor, pin->snapshot, NULL) ||
              make(snapshots, key, progress, pin->snapshot, error);
    if (ok && pin->is_cached)
        keep_cached(snapshots, pin->snapshot, key->tenant);
    unlock_name(snapshots, pin->snapshot);
    return ok;
}

bool template_snapshots_ensure(TemplateSnapshots *snapshots, const PoolKey *key,
                               const Progress *progress, GError **error)
{
    g_auto(Pin) pin = pin_begin(snapshots, key);

    return ensure(&pin, key, progress, error);
}

static Instance *start_from(const TemplateSnapshots *snapshots, const char *snapshot,
                            const PoolKey *key, const char *id, GError **error)
{
    Runtime *runtime = snapshots->options.runtime;
    g_autoptr(OwnedInstance) instance = runtime->restore(runtime, snapshot, key->datasets, error);

    return instance && instance_start(instance, id, snapshots->options.guest_timeout_ms, error)
               ? g_steal_pointer(&instance)
               : NULL;
}

static Instance *start_with_datasets(const Pin *pin, const PoolKey *key, const char *id,
                                     GError **error)
{
    DatasetSnapshots *cache = pin->snapshots->options.with_datasets;
    g_autofree char *mounted = dataset_snapshots_find(cache, pin->snapshot, key->datasets);
    g_autoptr(OwnedInstance) instance =
        mounted ? start_from(pin->snapshots, mounted, key, id, NULL) : NULL;

    if (instance)
        return g_steal_pointer(&instance);
    if (mounted)
        dataset_snapshots_remove(cache, pin->snapshot);
    if (!(instance = start_from(pin->snapshots, pin->snapshot, key, NULL, error)))
        return NULL;
    dataset_snapshots_add(cache, pin->snapshot, key->datasets, instance);
    return guest_renew(instance->guest, id, error) ? g_steal_pointer(&instance) : NULL;
}

Instance *template_snapshots_restore(TemplateSnapshots *snapshots, const PoolKey *key,
                                     const Progress *progress, const char *id, GError **error)
{
    g_auto(Pin) pin = pin_begin(snapshots, key);

    if (!ensure(&pin, key, progress, error))
        return NULL;
    return key->datasets ? start_with_datasets(&pin, key, id, error)
                         : start_from(snapshots, pin.snapshot, key, id, error);
}

void template_snapshots_mount_ahead(TemplateSnapshots *snapshots, const PoolKey *key)
{
    g_auto(Pin) pin = pin_begin(snapshots, key);
    g_autoptr(OwnedInstance) instance = start_from(snapshots, pin.snapshot, key, NULL, NULL);

    if (instance)
        dataset_snapshots_add(snapshots->options.with_datasets, pin.snapshot, key->datasets,
                              instance);
}

void template_snapshots_remove(TemplateSnapshots *snapshots, const Template *template)
{
    g_autofree char *prefix = prefix_of(snapshots, template);
    g_auto(GStrv) ids = snapshot_list(snapshots->options.hypervisor);

    for (char **id = ids; *id; id++)
        if (g_str_has_prefix(*id, prefix))
            snapshot_remove(snapshots->options.hypervisor, *id);
    dataset_snapshots_remove(snapshots->options.with_datasets, prefix);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshots->lock);
    for (guint i = snapshots->uses->len; i-- > 0;)
        if (g_str_has_prefix(((Use *)snapshots->uses->pdata[i])->snapshot, prefix))
            g_ptr_array_remove_index(snapshots->uses, i);
}

/* Listing the directory would take longer with each paused sandbox. */
static GHashTable *list_names(TemplateSnapshots *snapshots, GHashTable *by_prefix)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GList) templates = g_hash_table_get_values(by_prefix);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&snapshots->lock);

    for (GList *link = templates; link; link = link->next)
        g_hash_table_add(names,
                         name_of(snapshots, link->data, &((Template *)link->data)->resources));
    for (guint i = 0; i < snapshots->uses->len; i++)
        g_hash_table_add(names, g_strdup(((Use *)snapshots->uses->pdata[i])->snapshot));
    return names;
}

int64_t template_snapshots_stored_bytes(TemplateSnapshots *snapshots, const char *tenant)
{
    g_autoptr(GHashTable) by_prefix = map_by_prefix(snapshots, tenant);
    g_autoptr(GHashTable) names = list_names(snapshots, by_prefix);
    g_autoptr(GList) ids = g_hash_table_get_keys(names);
    int64_t bytes = 0;

    for (GList *id = ids; id; id = id->next) {
        const Template *template = template_of(by_prefix, id->data);

        if (template && template->tenant)
            bytes += snapshot_size(snapshots->options.hypervisor, id->data, NULL).total;
    }
    return bytes;
}

void template_snapshots_count_files(TemplateSnapshots *snapshots, GHashTable *counted)
{
    g_autoptr(GHashTable) by_prefix = map_by_prefix(snapshots, NULL);
    g_autoptr(GHashTable) names = list_names(snapshots, by_prefix);
    g_autoptr(GList) ids = g_hash_table_get_keys(names);

    for (GList *id = ids; id; id = id->next)
        snapshot_size(snapshots->options.hypervisor, id->data, counted);
}
