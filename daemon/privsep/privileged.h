/*
 * hutchd's side of hutch-privileged, the helper that does all that needs root. The verbs are in
 * helpers/privileged/protocol.h. Any thread may call, and no call waits for another.
 *
 * A hutchd that was started without root has the same helper, with no more rights than itself.
 */
#pragma once

#include "common/errors.h"
#include "helpers/privileged/protocol.h"

#include <sys/types.h>

#define INSTALL_QEMU "install qemu-system-x86, qemu-utils and libvirt-daemon-driver-qemu"

typedef struct Privileged Privileged;

typedef struct {
    const char *state_dir;
    const char *runtime_dir; /* the helper keeps its records in the parent, which must be root's */
    const char *upstream_ca, *settings_file, *socket; /* each may be NULL */
    const char *cache_dir, *writable_cache_dir;
    uid_t user; /* that hutchd is going to run as */
} PrivilegedOptions;

/* Call it before giving up root. It starts no thread, and touches neither directory. */
Privileged *privileged_start(const PrivilegedOptions *options, GError **error);

/* Starts a thread that makes hutchd exit, with a message, if the helper dies. */
void privileged_watch(Privileged *privileged);

/* Whether the helper is root, and so can give machines uids and namespaces. */
bool privileged_is_root(const Privileged *privileged);

/* For this daemon's sockets and other files that do not outlast the host's boot. */
const char *privileged_runtime_dir(const Privileged *privileged);

/* The program that privileged_spawn() runs, or NULL if the host has none that a jail can run. */
const char *privileged_qemu(const Privileged *privileged, GError **error);

/* VERB is one of those that take nothing and return nothing, such as PRIVILEGED_CHECK_KVM. */
bool privileged_ask(Privileged *privileged, PrivilegedVerb verb, GError **error);

/* The settings file, or -1 with errno set. */
int privileged_open_settings(Privileged *privileged, GError **error);

/* Starts hutch-egress on the socket CONTROL. Returns a handle for privileged_stop_proxy(), or -1.
 */
int privileged_start_proxy(Privileged *privileged, int control, GError **error);

/* Kills it if it still runs, closes the handle, and returns its wait status. */
int privileged_stop_proxy(int handle);

bool privileged_start_watchdog(Privileged *privileged, int deadlines_dir, GError **error);

/* Makes the jail of the machine ID, and returns its uid, or 0. CPUS is 0 if machines get no
 * cgroups. */
uid_t privileged_create(Privileged *privileged, const char *id, unsigned cpus, unsigned memory_mb,
                        GError **error);

typedef struct {
    const char *const *arguments; /* without the program's name */
    bool kvm;
    unsigned disk_layer; /* the one that QEMU may write */
    int vsock_fd;        /* the number at which QEMU gets /dev/vhost-vsock, or 0 */

    /* QEMU gets each of `fds` at its place in `numbers`. Of 0, 1 and 2, the rest are /dev/null. */
    const int *fds, *numbers;
    size_t fd_count;
} QemuSpawn;

/* Starts QEMU in the jail ID, with an empty environment. Its working directory is the machine's,
 * which in a jail with a root of its own is /machine. */
bool privileged_spawn(Privileged *privileged, const char *id, const QemuSpawn *spawn,
                      GError **error);

typedef struct {
    pid_t pid;
    int pidfd; /* to wait for; signals go through the helper */
    int statm;
} JailedProcess;

#define JAILED_PROCESS_NONE ((JailedProcess){.pidfd = -1, .statm = -1})

void jailed_process_clear(JailedProcess *process);

/* The running process of the jail ID, or JAILED_PROCESS_NONE. CANDIDATE, unless it is 0, is the pid
 * of a QEMU that a libvirt daemon or an earlier release may have started. */
JailedProcess privileged_find(Privileged *privileged, const char *id, pid_t candidate);

/* The same, for hutchd's start. JAILED_PROCESS_NONE then proves that there is none: if the helper
 * cannot tell, hutchd exits, so that it gives up no sandbox that still runs. */
JailedProcess privileged_adopt(Privileged *privileged, const char *id, pid_t candidate);

/* These files of /proc/PID. */
typedef struct {
    int maps, pagemap, mem;
} QemuMemory;

#define QEMU_MEMORY_NONE ((QemuMemory){-1, -1, -1})

void qemu_memory_clear(QemuMemory *memory);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QemuMemory, qemu_memory_clear)

bool privileged_open_memory(Privileged *privileged, const char *id, QemuMemory *memory,
                            GError **error);

/* A vsock connection to the guest's agent, or -1. */
int privileged_dial(Privileged *privileged, const char *id, GError **error);

/*
 * Puts the task that handles the guest's vsock packets into the machine's cgroup. From Linux 6.4 on
 * that is a thread of QEMU's, and *WORKER is QEMU's pid. Before, it is a kernel thread, which
 * does not count towards QEMU's CPU time. *WORKER is 0 if there is none to be seen.
 */
bool privileged_confine_worker(Privileged *privileged, const char *id, pid_t *worker,
                               GError **error);

/* Does nothing if the jail has no process. */
void privileged_kill(Privileged *privileged, const char *id);

/* The same without waiting for the helper, and so without knowing whether it worked. */
void privileged_begin_kill(Privileged *privileged, const char *id);

/* Succeeds if there is no such jail afterwards. It fails while QEMU runs. */
bool privileged_destroy(Privileged *privileged, const char *id, GError **error);
