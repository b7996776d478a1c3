#include "daemon/runtime/vm/qemu/footprint.h"

#include "common/files.h"
#include "daemon/runtime/vm/qemu/machine-private.h"

#include <sys/stat.h>
#include <unistd.h>

/* Without COUNTED, it leaves out every file that has another link. */
static Footprint measure(const char *directory, GHashTable *counted)
{
    g_auto(GStrv) names = files_list(directory);
    Footprint footprint = {0};

    for (char **name = names; *name; name++) {
        g_autofree char *path = files_path(directory, "%s", *name);
        bool is_layer = g_str_has_suffix(*name, ".qcow2");
        bool is_state = g_str_has_prefix(*name, FILE_MEMORY) || g_str_equal(*name, FILE_DEVICES);
        struct stat status;

        if ((is_layer || is_state) && stat(path, &status) == 0 &&
            (counted ? g_hash_table_add(counted, GSIZE_TO_POINTER(status.st_ino))
                     : status.st_nlink == 1))
            *(is_layer ? &footprint.disk : &footprint.state) += status.st_blocks * 512;
    }
    return footprint;
}

Footprint machine_footprint(const Machine *machine, GHashTable *counted)
{
    return measure(machine->directory, counted);
}

Footprint snapshot_own_footprint(const Hypervisor *hypervisor, const char *id)
{
    g_autofree char *directory = files_path(hypervisor->snapshots_dir, "%s", id);

    return measure(directory, NULL);
}

int64_t machine_written_disk(const Machine *machine)
{
    g_autofree char *path = disk_layer_path(machine->directory, machine->config.layers - 1);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_blocks * 512 : 0;
}

/* statm has the pages that are mapped, those that are resident, and those of files among them. */
int64_t machine_written_memory(const Machine *machine)
{
    char text[256] = "";

    if (pread(machine->qemu.statm, text, sizeof text - 1, 0) <= 0)
        return 0;

    char *rest = text + strcspn(text, " ");
    int64_t resident = g_ascii_strtoll(rest, &rest, 10);
    return (resident - g_ascii_strtoll(rest, NULL, 10)) * getpagesize();
}
