/*
 * What hutch asks of whatever starts QEMU: start a described machine, find it again after a
 * restart, carry QMP, and forget it. Any thread may call.
 */
#pragma once

#include "daemon/runtime/vm/qemu/launch.h"

#define LAUNCHER_LIBVIRT "libvirt"
#define LAUNCHER_DIRECT "direct"
#define LIBVIRT_EMBEDDED "embedded"

enum {
    /* A QEMU that takes this long to answer is killed. */
    QMP_TIMEOUT_MS = 60 * 1000
};

typedef struct Launcher Launcher;

struct Launcher {
    const char *name;
    /* major * 1000000 + minor * 1000 + micro */
    unsigned long qemu_version;
    /* Whether machines get hutch's namespaces and cgroup. A libvirt daemon arranges its own. */
    bool builds_jail;
    Privileged *privileged;

    /* Starts QEMU with its vCPUs stopped, and returns when it takes commands. *LOG_FD reads what
     * QEMU says from then on, or is -1. */
    bool (*start)(Launcher *launcher, const Launch *launch, int *log_fd, GError **error);

    /* The file that holds the pid of a QEMU that the helper has not started. The caller frees the
     * path. */
    char *(*pid_file)(const Launcher *launcher, const char *id);

    /* Sends one QMP command, with FD unless that is -1, and returns the whole reply. */
    json_object *(*qmp)(Launcher *launcher, const char *id, json_object *command, int fd,
                        GError **error);

    /* After an exit: whether the guest itself powered off, rebooted or panicked. */
    bool (*saw_shutdown)(Launcher *launcher, const char *id);

    /* Whether the machine has stopped for lack of room on the host's disk, and not run since. */
    bool (*saw_stall)(Launcher *launcher, const char *id);

    /* Removes the launcher's traces of a machine whose QEMU has exited. */
    void (*forget)(Launcher *launcher, const char *id);
};

/* URI is LIBVIRT_EMBEDDED or that of a local libvirt daemon. A process can open it once. This and
 * the next fail with ERROR_INCOMPATIBLE if the host lacks a package for them. */
Launcher *launcher_open_libvirt(Privileged *privileged, const char *uri, const char *machines_dir,
                                GError **error);

Launcher *launcher_open_direct(Privileged *privileged, const char *machines_dir, GError **error);

/* For a host that runs no machines. It can only remove what is left of earlier ones. */
Launcher *launcher_open_none(Privileged *privileged);

/* The path at which a direct launcher dials the machine's monitor. The caller frees it. */
char *launcher_direct_monitor(const Launcher *launcher, const char *id);

/* Has the helper start QEMU with ARGUMENTS. It inherits the three descriptors at the numbers in
 * command-line.h. LINK is -1 for a machine with vsock, and CONSOLE if that is not logged. */
bool launcher_spawn(const Launcher *launcher, const Launch *launch, char **arguments, int monitor,
                    int link, int console, int *log_fd, GError **error);

/* What the machine's pid file holds, or 0. */
pid_t launcher_read_pid(const Launcher *launcher, const char *id);

/* The machine's QEMU, or JAILED_PROCESS_NONE. */
JailedProcess launcher_find(const Launcher *launcher, const char *id);

/* Kills a QEMU that has not answered in time. */
void launcher_give_up(const Launcher *launcher, const char *id);
