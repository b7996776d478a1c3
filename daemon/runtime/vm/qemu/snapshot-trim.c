#include "daemon/runtime/vm/qemu/snapshot-trim.h"

#include "common/files.h"
#include "daemon/runtime/vm/qemu/memory.h"
#include "daemon/runtime/vm/qemu/snapshot-files.h"

void snapshot_drop_memory(Hypervisor *hypervisor, const char *id)
{
    static const char *const names[] = {FILE_MEMORY, FILE_MEMORY_DIFF, FILE_MEMORY_PAGES};
    g_autoptr(Snapshot) snapshot = snapshot_open(hypervisor, id, LOCK_EX, NULL);

    for (size_t i = 0; snapshot && i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = files_path(snapshot->directory, "%s", names[i]);

        files_remove(path);
    }
}
