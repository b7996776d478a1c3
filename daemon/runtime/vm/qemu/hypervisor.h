/*
 * Holds all machines and snapshots. In the state directory:
 *
 *   images/ID.erofs    the templates' images
 *   datasets/ID.erofs  the datasets' images
 *   machines/ID/       one for each QEMU
 *   snapshots/ID/      one for each snapshot
 *
 * A machine or a snapshot has a hard link of its own to every file that it reads. So the file
 * system counts the references, and a shared file goes when its last user does.
 */
#pragma once

#include "daemon/runtime/vm/qemu/background.h"
#include "daemon/runtime/vm/qemu/launcher.h"
#include "daemon/runtime/vm/qemu/vsock-containment.h"

/* In a machine's directory: what the next hutchd needs to know of it. */
#define FILE_MACHINE "machine.json"

typedef struct {
    const char *state_dir;
    const char *launcher, *libvirt_uri, *accelerator, *transport;
    const char *kernel, *initramfs;
    Privileged *privileged;
} HypervisorOptions;

/* Read-only once open, but for the last two members. Code outside this directory uses only `host`,
 * `privileged`, `problem`, `background` and `merge_reserve`. */
typedef struct {
    Host host;
    Privileged *privileged;
    Launcher *launcher;
    Launcher *former_launcher; /* the other one, if it has left machines */
    char *runtime_dir, *links_dir;
    char *images_dir, *datasets_dir, *machines_dir, *snapshots_dir;
    char *kernel, *initramfs;
    char *problem;        /* why this host runs no machines, or NULL */
    bool is_turned_off;   /* and that is as the operator has set it */
    char *cgroup_problem; /* why machines get no cgroup, or NULL */
    VsockContainment vsock;
    GRegex *own_directories;
    GThreadPool *background;
    _Atomic int64_t merged_bytes;
    _Atomic int64_t merge_reserve; /* the bytes that a merge must leave free */
} Hypervisor;

/* A host that lacks the guest kernel or QEMU gets one too, so that it can serve isolates. That one
 * refuses machines until hutchd exits. */
Hypervisor *hypervisor_open(const HypervisorOptions *options, GError **error);

/* Fails with ERROR_UNSUPPORTED, and says what to do, if the host runs no machines. */
bool hypervisor_check_usable(const Hypervisor *hypervisor, GError **error);

/* Whether each new machine gets a cgroup of hutch's making. */
bool hypervisor_has_cgroups(const Hypervisor *hypervisor);

/* The directory of the memory cgroup that machines start in or beneath. The caller frees it. */
char *hypervisor_memory_cgroup(const Hypervisor *hypervisor);

/* The launcher that started the machine ID. */
Launcher *hypervisor_launcher_of(const Hypervisor *hypervisor, const char *id);

/* Waits for the background jobs. If no machine or isolate is left, also removes the runtime
 * directory. */
void hypervisor_close(Hypervisor *hypervisor);

/* A hash of all that a booted guest depends on besides its image and resources. */
char *hypervisor_boot_key(const Hypervisor *hypervisor, GError **error);

/* Whether the disk has room for BYTES, and a little for the running machines besides. */
bool hypervisor_check_room(const Hypervisor *hypervisor, int64_t bytes, GError **error);

/* Does images_fetch(), and leaves as much of the disk free as a merge does. */
bool hypervisor_fetch_image(const Hypervisor *hypervisor, const char *image, GError **error);

/* Runs JOB(hypervisor, id) off the request path. */
typedef void (*BackgroundJob)(Hypervisor *hypervisor, const char *id);
void hypervisor_defer(Hypervisor *hypervisor, BackgroundJob job, const char *id);
