/* The three ways to start a machine: each fills its directory, and then launches QEMU on it. */
#include "common/files.h"
#include "daemon/runtime/vm/qemu/dataset-files.h"
#include "daemon/runtime/vm/qemu/disk.h"
#include "daemon/runtime/vm/qemu/host-paths.h"
#include "daemon/runtime/vm/qemu/jail.h"
#include "daemon/runtime/vm/qemu/machine-private.h"
#include "daemon/runtime/vm/qemu/memory.h"
#include "daemon/runtime/vm/qemu/snapshot-files.h"
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/store/images.h"

#include <unistd.h>

/* A machine that is discarded unless it is stolen. */
typedef Machine StartingMachine;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StartingMachine, machine_discard)

static Machine *prepare(Hypervisor *hypervisor, const VmConfig *config, GError **error)
{
    if (!hypervisor_check_usable(hypervisor, error))
        return NULL;

    g_autofree char *id = id_new();
    g_autoptr(StartingMachine) machine = machine_new(hypervisor, id);
    const Resources *resources = &config->resources;
    unsigned cpus = hypervisor_has_cgroups(hypervisor) ? resources->cpus : 0;

    machine->config = *config;
    if (!files_make_directory(machine->directory, 0700, error) ||
        !(machine->uid = privileged_create(hypervisor->privileged, id, cpus,
                                           jail_memory_limit_mb(resources), error)))
        return NULL;
    return g_steal_pointer(&machine);
}

/* For the next hutchd. It need not be durable: no machine outlives the host. */
static bool write_description(const Machine *machine, GError **error)
{
    g_autofree char *path = files_path(machine->directory, FILE_MACHINE);
    auto_json json_object *description = json_object_new_object();

    vm_config_to_json(&machine->config, description);
    message_set_int(description, "uid", machine->uid);
    message_set_string(description, "launcher", machine->launcher->name);
    message_set_string(description, "boot_id", machine->hypervisor->host.boot_id);
    return files_write_json(path, description, error);
}

static bool start_qemu(Machine *machine, const Launch *how, GError **error)
{
    Launcher *launcher = machine->launcher;

    if (launcher->start(launcher, how, &machine->log_fd, error))
        return (machine->qemu = launcher_find(launcher, machine->id)).pidfd >= 0 ||
               fail(error, ERROR_FAILED, "QEMU exited as soon as it had started");

    g_autofree char *tail = machine_log_tail(machine);
    if (*tail) {
        g_clear_error(error);
        fail(error, ERROR_FAILED, "cannot start QEMU: %s", tail);
    }
    return false;
}

static bool launch(Machine *machine, Launch how, GError **error)
{
    Hypervisor *hypervisor = machine->hypervisor;
    const VmConfig *config = &machine->config;
    g_autofree char *disk = disk_layer_path(machine->directory, config->layers - 1);

    how.id = machine->id;
    how.host = &hypervisor->host;
    how.config = config;
    how.directory = machine->directory;
    how.link_socket = machine->link_socket;
    how.uid = machine->uid;
    if (!write_description(machine, error) ||
        (hypervisor->host.jails && !jail_admit(machine->uid, machine->directory, disk, error)) ||
        !start_qemu(machine, &how, error))
        return false;
    machine_set_deadline(machine, 0, 0);
    return machine_confine_worker(machine, error);
}

static bool add_boot_files(Machine *machine, const char *image_path, GError **error)
{
    const Hypervisor *hypervisor = machine->hypervisor;
    g_autofree char *image = files_path(machine->directory, FILE_IMAGE);
    g_autofree char *kernel = files_path(machine->directory, FILE_KERNEL);
    g_autofree char *initramfs = files_path(machine->directory, FILE_INITRAMFS);

    return files_link(image_path, image, error) && files_copy(hypervisor->kernel, kernel, error) &&
           files_copy(hypervisor->initramfs, initramfs, error) &&
           memory_create(machine->directory, vm_config_memory_bytes(&machine->config), error);
}

static VmConfig new_config(const Hypervisor *hypervisor, const char *image,
                           const Resources *resources)
{
    VmConfig config = {
        .layout = CURRENT_LAYOUT,
        .resources = *resources,
        .vsock = g_str_equal(hypervisor->host.transport, TRANSPORT_VSOCK),
    };

    g_strlcpy(config.image, image, sizeof config.image);
    return config;
}

Machine *machine_boot(Hypervisor *hypervisor, const char *image, const Resources *resources,
                      GError **error)
{
    HIDE_HOST_PATHS(hypervisor, error);
    VmConfig config = new_config(hypervisor, image, resources);
    g_autofree char *image_path = images_path(hypervisor->images_dir, image);

    if (!hypervisor_fetch_image(hypervisor, image, error))
        return NULL;

    g_autoptr(StartingMachine) machine = prepare(hypervisor, &config, error);
    if (!machine || !add_boot_files(machine, image_path, error) ||
        !disk_format(machine->directory, &machine->config, error) ||
        !launch(machine, (Launch){.boots = true, .logs_console = true}, error))
        return NULL;
    return g_steal_pointer(&machine);
}

static bool add_datasets(Machine *machine, const Snapshot *snapshot, const DatasetMounts *datasets,
                         GError **error)
{
    VmConfig *config = &machine->config;

    config->dataset_count = machine->inherited_datasets = snapshot->config.dataset_count;
    memcpy(config->datasets, snapshot->config.datasets, sizeof config->datasets);
    return dataset_files_share(config, snapshot->directory, machine->directory, error) &&
           dataset_files_add(machine->hypervisor, datasets, config, machine->directory, error);
}

Machine *machine_boot_disk(Hypervisor *hypervisor, const char *id, const char *spare_image,
                           const DatasetMounts *datasets, GError **error)
{
    HIDE_HOST_PATHS(hypervisor, error);
    g_autoptr(Snapshot) snapshot = snapshot_open(hypervisor, id, LOCK_SH, error);

    if (!snapshot || !snapshot_check_disk(snapshot, error))
        return NULL;

    bool has_image = snapshot_check_image(snapshot, spare_image ? NULL : error);
    if (!has_image && !(spare_image && hypervisor_fetch_image(hypervisor, spare_image, error)))
        return NULL;

    const VmConfig *old = &snapshot->config;
    VmConfig config = new_config(hypervisor, has_image ? old->image : spare_image, &old->resources);
    g_autofree char *image_path = has_image ? files_path(snapshot->directory, FILE_IMAGE)
                                            : images_path(hypervisor->images_dir, spare_image);
    config.layers = old->layers;

    g_autoptr(StartingMachine) machine = prepare(hypervisor, &config, error);
    if (!machine || !add_boot_files(machine, image_path, error) ||
        !add_datasets(machine, snapshot, datasets, error) ||
        !disk_hand_over(snapshot->directory, machine->directory,
                        snapshot->frozen ? DISK_BRANCH : DISK_COPY, &machine->config, error) ||
        !launch(machine, (Launch){.boots = true}, error))
        return NULL;
    return g_steal_pointer(&machine);
}

static bool load_memory(Machine *machine, const Snapshot *snapshot, GError **error)
{
    g_auto(QemuMemory) memory = QEMU_MEMORY_NONE;

    return privileged_open_memory(machine->hypervisor->privileged, machine->id, &memory, error) &&
           memory_load_difference(&memory, vm_config_memory_bytes(&machine->config),
                                  snapshot->directory, error);
}

/* microvm is not a versioned machine type, so only a try shows whether a later QEMU takes it. */
static bool load_devices(Machine *machine, const Snapshot *snapshot, GError **error)
{
    g_autofree char *path = files_path(snapshot->directory, FILE_DEVICES);
    g_autoptr(GError) cause = NULL;

    if (qmp_load_devices(machine, path, &cause))
        return true;

    g_autofree char *tail = machine_log_tail(machine);
    g_autofree char *present = host_format_version(machine->hypervisor->host.qemu_version);
    const char *recorded = message_string(snapshot->manifest, "qemu_version", "?");
    return fail(error, g_str_equal(recorded, present) ? ERROR_FAILED : ERROR_INCOMPATIBLE,
                "QEMU %s cannot load the devices that QEMU %s saved: %s", present, recorded,
                *tail ? tail : cause->message);
}

Machine *machine_restore(Hypervisor *hypervisor, const char *id, const DatasetMounts *datasets,
                         GError **error)
{
    HIDE_HOST_PATHS(hypervisor, error);
    snapshot_merge_if_large(hypervisor, id);

    g_autoptr(Snapshot) snapshot = snapshot_open(hypervisor, id, LOCK_SH, error);
    if (!snapshot || !snapshot_check_restorable(snapshot, error))
        return NULL;

    g_autoptr(StartingMachine) machine = prepare(hypervisor, &snapshot->config, error);
    if (!machine || !snapshot_share(snapshot->directory, machine->directory, FILE_IMAGE, error) ||
        !snapshot_share(snapshot->directory, machine->directory, FILE_MEMORY, error) ||
        !add_datasets(machine, snapshot, datasets, error) ||
        !disk_hand_over(snapshot->directory, machine->directory,
                        snapshot->frozen ? DISK_BRANCH : DISK_MOVE, &machine->config, error) ||
        !launch(machine, (Launch){0}, error))
        return NULL;

    /* Memory first: a virtio device reads its rings as it loads. */
    if (snapshot->has_difference && !load_memory(machine, snapshot, error))
        return NULL;
    return load_devices(machine, snapshot, error) ? g_steal_pointer(&machine) : NULL;
}
