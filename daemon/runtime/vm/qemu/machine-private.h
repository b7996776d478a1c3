/* What machine.c, machine-start.c and qmp.c share. */
#pragma once

#include "daemon/runtime/vm/qemu/machine.h"

#include <stdatomic.h>

struct Machine {
    Hypervisor *hypervisor;
    Launcher *launcher; /* the one that started it */
    char *id;
    char *directory, *link_socket;
    VmConfig config;
    size_t inherited_datasets;
    uid_t uid;
    JailedProcess qemu;
    pid_t worker_pid; /* of the vhost worker, if that is no thread of QEMU's */
    int log_fd;
    int vsock_fd;           /* of the last link */
    _Atomic int64_t cpu_ms; /* at the last look, which is all there is after an exit */
    atomic_bool stalled;    /* at the last look */
};

Machine *machine_new(Hypervisor *hypervisor, const char *id);

/* Puts the vhost worker into the machine's cgroup, which caps it and keeps it from the host's
 * listeners. A new machine's vCPUs must not have run yet. */
bool machine_confine_worker(Machine *machine, GError **error);

/* Save and load the state of the devices of a stopped machine. */
bool qmp_save_devices(Machine *machine, const char *path, GError **error);
bool qmp_load_devices(Machine *machine, const char *path, GError **error);
