/*
 * The walls around one QEMU that hutch builds itself: a uid of its own, a directory that only that
 * uid can enter, an empty network, and a cgroup. The launcher adds the rest: libvirt, or
 * the program in jailer/.
 */
#pragma once

#include "daemon/runtime/vm/qemu/vm-config.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define JAIL_CGROUP CGROUP_ROOT "/hutch" /* the parent of all machines' cgroups */

/* Changing uids and making namespaces take root. */
bool jail_is_available(void);

/* Lets UID into DIRECTORY, and lets it write the file DISK there. */
bool jail_admit(uid_t uid, const char *directory, const char *disk, GError **error);

/*
 * Moves the calling thread, and so the QEMU that libvirt starts from it, into new network and mount
 * namespaces. DIRECTORY appears at VIEW, wherever the state directory is. LOG_DIRECTORY becomes a
 * small file system of its own, since a guest can make QEMU log without end.
 */
bool jail_enter(const char *directory, const char *view, const char *log_directory, GError **error);

/* Covers /dev/kvm, for the calling thread and all that it starts, with the empty file COVER. */
bool jail_hide_kvm(const char *cover, GError **error);

/* The memory that a machine may use on the host, QEMU's own included. */
int64_t jail_memory_limit_mb(const Resources *resources);

enum {
    JAIL_CPU_PERIOD_US = 100 * 1000
};

/* Makes the parent of all machines' cgroups, or says why this host cannot. */
bool jail_prepare_cgroups(GError **error);

/* Returns its path, which the caller frees. */
char *jail_make_cgroup(const char *machine, const Resources *resources, GError **error);
bool jail_join_cgroup(const char *machine, pid_t pid, GError **error);
void jail_remove_cgroup(const char *machine);
