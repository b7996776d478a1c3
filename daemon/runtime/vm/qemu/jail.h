/* hutchd's part in a QEMU's jail: its files' permissions and its limits. hutch-privileged builds
 * the rest. */
#pragma once

#include "daemon/runtime/vm/qemu/vm-config.h"

/* Lets UID into DIRECTORY, and lets it write the file DISK there. No other jail can then. */
bool jail_admit(uid_t uid, const char *directory, const char *disk, GError **error);

/* The memory that a machine may use on the host, QEMU's own included. */
int64_t jail_memory_limit_mb(const Resources *resources);
