/* Tenants read this directory's errors and QEMU's words, so those name files without their paths.
 */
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

/* Does that to the error that the enclosing function returns, and logs the whole message. Each
 * function that a request can reach, and that touches files, starts with it. */
#define HIDE_HOST_PATHS(hypervisor, error)                   \
    __attribute__((cleanup(host_paths_guard_clear), unused)) \
    HostPathsGuard guard_ = {hypervisor, error}
