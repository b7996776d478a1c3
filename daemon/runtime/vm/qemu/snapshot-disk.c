#include "daemon/runtime/vm/qemu/snapshot-disk.h"

#include "common/files.h"
#include "daemon/runtime/vm/qemu/snapshot-files.h"

char *snapshot_writable_disk(const char *directory)
{
    g_autofree char *path = files_path(directory, FILE_MANIFEST);
    auto_json json_object *manifest = files_read_json(path, NULL);
    VmConfig config;

    if (message_bool(manifest, "frozen", true) || !vm_config_from_json(&config, manifest, NULL))
        return NULL;
    return disk_layer_path(directory, config.layers - 1);
}
