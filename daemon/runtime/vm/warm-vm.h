/*
 * A VM in the pool. Its clock is kept right in the background, so that a claim need not talk to its
 * guest. One thread at a time may call.
 */
#pragma once

#include "daemon/runtime/vm/template-snapshots.h"

typedef struct {
    char *id;
    Instance *instance;
    int64_t cpu_limit_ms; /* or 0 */
    bool stopped;

    /* When its clock was last set, by the host's two clocks. */
    Deadline set_at;
    int64_t set_to_ms;
} WarmVm;

WarmVm *warm_vm_start(TemplateSnapshots *snapshots, const PoolKey *key, const Progress *progress,
                      GError **error);
void warm_vm_free(WarmVm *warm);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WarmVm, warm_vm_free)

/* From now on, it is stopped if it keeps its vCPUs busy. */
void warm_vm_limit_cpu(WarmVm *warm);

/* This does not block. The next two do, and return false if the guest must be thrown away. */
bool warm_vm_needs_maintenance(const WarmVm *warm);
bool warm_vm_maintain(WarmVm *warm);

/* Leaves it running, and with the right time. */
bool warm_vm_activate(WarmVm *warm);
