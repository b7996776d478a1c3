/*
 * What hutch asks of libvirt: start a described machine, find it again after a restart, carry QMP,
 * and forget it. Any thread may call.
 */
#pragma once

#include "daemon/vm/launch.h"

#define LAUNCHER_EMBEDDED "embedded"

typedef struct Launcher Launcher;

/* URI is LAUNCHER_EMBEDDED or that of a local libvirt daemon. RUNTIME_DIR must be short: it holds
 * sockets. Fills in the host's QEMU version, and refuses one that is too old. Call it before
 * starting the threads that will use it. */
Launcher *launcher_open(const char *uri, const char *runtime_dir, Host *host, GError **error);

/* Whether machines get the jail's namespaces and cgroup. A libvirt daemon arranges its own. */
bool launcher_is_embedded(const Launcher *launcher);

/* Starts QEMU with its vCPUs stopped. *LOG_FD reads what QEMU says from then on, or is -1. */
bool launcher_start(Launcher *launcher, const Launch *launch, int *log_fd, GError **error);

/* A pidfd for the machine's QEMU, or -1 if there is none. */
int launcher_find(Launcher *launcher, const char *id, pid_t *pid);

/* Sends one QMP command, with FD unless that is -1, and returns the whole reply. */
json_object *launcher_qmp(Launcher *launcher, const char *id, json_object *command, int fd,
                          GError **error);

/* The socket behind the machine's virtio-serial port. The caller frees the path. */
char *launcher_link_socket(const Launcher *launcher, const char *id);

/* Whether the guest itself powered off, rebooted or panicked. */
bool launcher_saw_shutdown(Launcher *launcher, const char *id);

/* Whether the machine has stopped for lack of room on the host's disk, and not run since. */
bool launcher_saw_stall(Launcher *launcher, const char *id);

/* Removes all traces of a machine whose QEMU has exited. */
void launcher_forget(Launcher *launcher, const char *id);
