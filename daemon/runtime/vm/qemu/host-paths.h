/* Tenants read this module's errors and QEMU's log, so the host's paths are removed from both. */
#pragma once

#include "daemon/runtime/vm/qemu/hypervisor.h"

/* Matches the directories of a path, also those of hutch's own that have a space in their name. */
GRegex *host_paths_pattern(const HypervisorOptions *options, const char *runtime_dir);

/* TEXT with each absolute path cut down to its last part. The caller frees it. */
char *host_paths_remove(const Hypervisor *hypervisor, const char *text);

typedef struct {
    const Hypervisor *hypervisor;
    GError **error;
} HostPathsGuard;

void host_paths_guard_clear(HostPathsGuard *guard);

/* Removes paths from the error that the enclosing function returns, and logs it whole. Each
 * function that a request can reach, and that touches files, starts with it. */
#define HIDE_HOST_PATHS(hypervisor, error)                   \
    __attribute__((cleanup(host_paths_guard_clear), unused)) \
    HostPathsGuard guard_ = {hypervisor, error}
