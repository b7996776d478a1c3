/* hutchd's part in a QEMU's jail: its files' permissions and its limits. hutch-privileged builds
 * the rest. */
#pragma once

#include "daemon/runtime/vm/qemu/vm-config.h"

/* Changing uids and making namespaces take root. */
bool jail_is_available(void);

/* Lets UID into DIRECTORY, and lets it write the file DISK there. No other jail can then. */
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
    JAIL_CPU_PERIOD_US = PRIVILEGED_CPU_PERIOD_US
};

bool jail_join_cgroup(const char *machine, pid_t pid, GError **error);
