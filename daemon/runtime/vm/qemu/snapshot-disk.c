#include "daemon/runtime/vm/qemu/snapshot-disk.h"

#include "common/files.h"
#include "daemon/runtime/vm/qemu/snapshot-files.h"

char *snapshot_writable_disk(const char *directory)
{
    g_autofree char *path = files_path(directory, FILE_MANIFEST);
    auto_json json_object *manifest = files_read_json(path, NULL);
    Blueprint blueprint;

    if (message_bool(manifest, "frozen", true) || !blueprint_from_json(&blueprint, manifest, NULL))
        return NULL;
    return blueprint_layer_path(directory, blueprint.layers - 1);
}
