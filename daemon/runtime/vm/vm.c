#include "daemon/runtime/vm/vm.h"

#include "daemon/runtime/vm/pool-targets.h"
#include "daemon/runtime/vm/qemu/export.h"
#include "daemon/runtime/vm/qemu/footprint.h"
#include "daemon/runtime/vm/qemu/snapshot-trim.h"
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/runtime/vm/vm-instance.h"

typedef struct {
    Runtime runtime;
    RuntimeLimits limits;
    Hypervisor *hypervisor;
    Templates *templates;
    TemplateSnapshots *snapshots;
    Pool *pool;
    PoolTargets *targets;
} VmRuntime;

static VmRuntime *self(Runtime *runtime)
{
    return (VmRuntime *)runtime;
}

static void follow_built_in_templates(VmRuntime *vm)
{
    g_autoptr(GPtrArray) replaced = templates_refresh(vm->templates);

    if (!replaced)
        return;
    for (guint i = 0; i < replaced->len; i++)
        pool_retire(vm->pool, replaced->pdata[i]);
    pool_targets_update(vm->targets, false);
}

static void collect_templates(Runtime *runtime, Template *discarded)
{
    follow_built_in_templates(self(runtime));
    if (discarded) {
        pool_retire(self(runtime)->pool, discarded);
        template_unref(discarded);
    }

    g_autoptr(GPtrArray) collected = templates_collect(self(runtime)->templates);
    for (guint i = 0; i < collected->len; i++)
        if (((Template *)collected->pdata[i])->image)
            template_snapshots_remove(self(runtime)->snapshots, collected->pdata[i]);
}

static void on_tags_changed(void *runtime)
{
    pool_targets_update(self(runtime)->targets, false);
    collect_templates(runtime, NULL);
}

static void open_runtime(Runtime *runtime, GHashTable *keep, RuntimeLimits limits)
{
    VmRuntime *vm = self(runtime);

    machines_sweep(vm->hypervisor, keep);

    g_auto(GStrv) ids = snapshot_list(vm->hypervisor);
    for (char **id = ids; *id; id++)
        if (!g_hash_table_contains(keep, *id) && !is_template_snapshot(*id))
            snapshot_remove(vm->hypervisor, *id);

    vm->limits = limits;
    pool_targets_update(vm->targets, true);
    templates_watch(vm->templates, on_tags_changed, runtime);
    collect_templates(runtime, NULL);
}

static void close_runtime(Runtime *runtime)
{
    pool_close(self(runtime)->pool);
}

static bool plan(Runtime *runtime, const SandboxSpec *spec G_GNUC_UNUSED,
                 SandboxRow *row G_GNUC_UNUSED, GError **error)
{
    return hypervisor_check_usable(self(runtime)->hypervisor, error);
}

/* A running QEMU can be given no further disk. */
static Instance *create(Runtime *runtime, const PoolKey *key, char **id, GError **error)
{
    if (!key->datasets)
        return pool_claim(self(runtime)->pool, key, id, error);
    *id = id_new();
    return template_snapshots_restore(self(runtime)->snapshots, key, NO_PROGRESS, *id, error);
}

static Instance *restore(Runtime *runtime, const char *snapshot, const char *datasets,
                         GError **error)
{
    DatasetMounts mounts = dataset_mounts_parse(datasets);
    Machine *machine = machine_restore(self(runtime)->hypervisor, snapshot, &mounts, error);

    return vm_instance_with_datasets(runtime, machine, &mounts, false);
}

static Instance *boot(Runtime *runtime, const char *snapshot, const char *datasets,
                      const Template *template, GError **error)
{
    DatasetMounts mounts = dataset_mounts_parse(datasets);
    Machine *machine = machine_boot_disk(self(runtime)->hypervisor, snapshot,
                                         template ? template->image : NULL, &mounts, error);

    return vm_instance_with_datasets(runtime, machine, &mounts, true);
}

static Instance *adopt(Runtime *runtime, const char *id)
{
    return vm_instance_new(runtime, machine_adopt(self(runtime)->hypervisor, id));
}

static bool check_room(Runtime *runtime, GError **error)
{
    return hypervisor_check_room(self(runtime)->hypervisor, 0, error);
}

static bool copy_snapshot(Runtime *runtime, const char *from, const char *to, GError **error)
{
    return snapshot_copy(self(runtime)->hypervisor, from, to, error);
}

static bool check_snapshot(Runtime *runtime, const char *snapshot, GError **error)
{
    return snapshot_check(self(runtime)->hypervisor, snapshot, error);
}

static bool is_untouched(Runtime *runtime, const char *snapshot)
{
    return snapshot_is_untouched(self(runtime)->hypervisor, snapshot);
}

static void optimize(Runtime *runtime, const char *snapshot, int64_t restores)
{
    if (restores == ANY_NUMBER_OF_RESTORES)
        snapshot_merge(self(runtime)->hypervisor, snapshot);
    else
        snapshot_merge_for(self(runtime)->hypervisor, snapshot, restores);
}

static void optimize_later(Runtime *runtime, const char *snapshot, int64_t restores)
{
    hypervisor_defer(self(runtime)->hypervisor,
                     restores == ANY_NUMBER_OF_RESTORES ? snapshot_merge : snapshot_merge_if_large,
                     snapshot);
}

static int64_t optimized_bytes(Runtime *runtime)
{
    return snapshot_merged_bytes(self(runtime)->hypervisor);
}

static SnapshotSize size_of(Runtime *runtime, const char *snapshot, GHashTable *counted)
{
    return snapshot_size(self(runtime)->hypervisor, snapshot, counted);
}

static Footprint footprint_of(Runtime *runtime, const char *snapshot)
{
    return snapshot_own_footprint(self(runtime)->hypervisor, snapshot);
}

static void drop_memory(Runtime *runtime, const char *snapshot)
{
    snapshot_drop_memory(self(runtime)->hypervisor, snapshot);
}

static void remove_snapshot(Runtime *runtime, const char *snapshot, bool in_background)
{
    if (in_background)
        hypervisor_defer(self(runtime)->hypervisor, snapshot_remove, snapshot);
    else
        snapshot_remove(self(runtime)->hypervisor, snapshot);
}

static bool export(Runtime *runtime, const char *snapshot, json_object *label, ByteSink sink,
                   void *context, GError **error)
{
    return snapshot_export(self(runtime)->hypervisor, snapshot, label, sink, context, error);
}

static json_object *import(Runtime *runtime, const char *snapshot, ByteSource source, void *context,
                           Resources *resources, GError **error)
{
    return snapshot_import(self(runtime)->hypervisor, snapshot, source, context, resources, error);
}

static bool prepare_template(Runtime *runtime, const PoolKey *key, const Progress *progress,
                             GError **error)
{
    return template_snapshots_ensure(self(runtime)->snapshots, key, progress, error);
}

static void prepare_datasets(Runtime *runtime, const char *datasets)
{
    g_autoptr(GArray) targets = pool_targets_of_host(self(runtime)->targets);

    for (guint i = 0; i < targets->len; i++) {
        Template *template = g_array_index(targets, PoolTarget, i).template;

        template_snapshots_mount_ahead(self(runtime)->snapshots,
                                       &(PoolKey){template, template->resources, "", datasets});
    }
}

static int64_t template_bytes(Runtime *runtime, const char *tenant)
{
    return template_snapshots_stored_bytes(self(runtime)->snapshots, tenant);
}

static void count_template_files(Runtime *runtime, GHashTable *counted)
{
    template_snapshots_count_files(self(runtime)->snapshots, counted);
}

static const Runtime table = {
    .open = open_runtime,
    .close = close_runtime,
    .plan = plan,
    .create = create,
    .restore = restore,
    .boot = boot,
    .adopt = adopt,
    .check_room = check_room,
    .new_transient_id = snapshot_new_transient_id,
    .copy_snapshot = copy_snapshot,
    .check_snapshot = check_snapshot,
    .is_untouched = is_untouched,
    .optimize = optimize,
    .optimize_later = optimize_later,
    .optimized_bytes = optimized_bytes,
    .snapshot_size = size_of,
    .snapshot_footprint = footprint_of,
    .drop_memory = drop_memory,
    .remove_snapshot = remove_snapshot,
    .export = export,
    .import = import,
    .prepare_template = prepare_template,
    .prepare_datasets = prepare_datasets,
    .collect_templates = collect_templates,
    .template_bytes = template_bytes,
    .count_template_files = count_template_files,
};

/* A merge only saves time, so it leaves alone both the reserve and the tenants' margin above it. */
static void configure(VmRuntime *vm, const VmSettings *settings)
{
    vm->hypervisor->merge_reserve = 2 * settings->min_free_disk;
    pool_targets_configure(vm->targets, settings->pool_size, settings->pool_templates);
}

Runtime *vm_runtime_new(Hypervisor *hypervisor, Templates *templates, Datasets *datasets,
                        Meter *meter, int64_t guest_timeout_ms, const VmSettings *settings,
                        GError **error)
{
    g_autofree VmRuntime *vm = g_new(VmRuntime, 1);
    TemplateSnapshotsOptions options = {&vm->runtime,
                                        &vm->limits,
                                        hypervisor,
                                        templates,
                                        meter,
                                        guest_timeout_ms,
                                        dataset_snapshots_new(hypervisor, datasets)};

    *vm = (VmRuntime){table, .hypervisor = hypervisor, .templates = templates};
    if (!(vm->snapshots = template_snapshots_open(&options, error)) ||
        !(vm->pool = pool_new(vm->snapshots, &vm->limits, error)))
        return NULL;
    templates_refuse_machines(templates, hypervisor->problem);
    vm->targets = pool_targets_new(vm->pool, templates, !hypervisor->problem);
    vm->runtime.boot_id = hypervisor->host.boot_id;
    vm->runtime.memory_cgroup = hypervisor_memory_cgroup(hypervisor);
    vm_instance_fill_table(&vm->runtime);
    configure(vm, settings);
    return &g_steal_pointer(&vm)->runtime;
}

void vm_runtime_reconfigure(Runtime *runtime, const VmSettings *settings)
{
    configure(self(runtime), settings);
    pool_targets_update(self(runtime)->targets, true);
}

GArray *vm_runtime_pools(Runtime *runtime)
{
    return pool_status(self(runtime)->pool);
}
