#include "daemon/runtime/vm/qemu/disk.h"

#include "common/files.h"
#include "daemon/runtime/vm/qemu/qcow2.h"

#include <unistd.h>

static bool run_tool(const char *const *argv, GError **error)
{
    g_autofree char *complaint = NULL;
    int status;

    if (!g_spawn_sync(NULL, (char **)argv, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
                          G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                      NULL, NULL, NULL, &complaint, &status, error))
        return false;
    return status == 0 ||
           fail(error, ERROR_FAILED, "%s failed: %s", argv[0], g_strstrip(complaint));
}

/* No journal: the disk is only ever seen by a running guest, or synced in a snapshot. */
bool disk_format(const char *directory, VmConfig *config, GError **error)
{
    g_autofree char *raw = files_path(directory, "disk.raw");
    g_autofree char *layer = disk_layer_path(directory, 0);
    g_autofree char *size = g_strdup_printf("%dM", (int)config->resources.disk_mb);
    const char *make[] = {"/sbin/mkfs.ext4",
                          "-q",
                          "-b",
                          "4096",
                          "-i",
                          "8192",
                          "-m",
                          "0",
                          "-O",
                          "^has_journal,^resize_inode",
                          "-E",
                          "assume_storage_prezeroed=1",
                          raw,
                          size,
                          NULL};
    const char *convert[] = {"qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, layer, NULL};
    bool ok = run_tool(make, error) && run_tool(convert, error);

    unlink(raw);
    config->layers = 1;
    return ok;
}

static bool add_empty_layer(const char *directory, VmConfig *config, GError **error)
{
    g_autofree char *layer = disk_layer_path(directory, config->layers++);

    return qcow2_create(layer, config->resources.disk_mb << 20, error);
}

bool disk_hand_over(const char *from, const char *to, DiskHandover how, VmConfig *config,
                    GError **error)
{
    if (how == DISK_BRANCH && config->layers == MAX_DISK_LAYERS)
        how = DISK_COPY;

    for (int64_t layer = 0; layer < config->layers; layer++) {
        g_autofree char *source = disk_layer_path(from, layer);
        g_autofree char *target = disk_layer_path(to, layer);
        bool copies = how == DISK_COPY && layer == config->layers - 1;

        if (!(copies ? files_copy : files_link)(source, target, error))
            return false;
    }
    return how != DISK_BRANCH || add_empty_layer(to, config, error);
}
