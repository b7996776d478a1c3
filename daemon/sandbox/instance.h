/* A machine together with the link to its guest: what a running sandbox is made of. */
#pragma once

#include "daemon/guest/guest.h"
#include "daemon/runtime/vm/qemu/machine.h"
#include "daemon/store/sandbox-rows.h"

enum {
    /* Time enough for a boot on a busy, emulating host. */
    START_TIMEOUT_MS = 60 * 1000,
    /* For a guest that has run before, and whose deadlines wait meanwhile. */
    RECONNECT_TIMEOUT_MS = 10 * 1000,
};

typedef struct {
    Machine *machine;
    Guest *guest;         /* NULL while there is no link */
    bool was_warm;        /* it waited in the pool */
    LinkSession *session; /* borrowed: for instance_start() to go on with, or NULL for a new one */
} Instance;

/*
 * Starts the vCPUs of the instance's machine, dials the guest and renews it. Unless ID is NULL,
 * the guest takes on that identity. No tenant's request may reach a guest before this.
 */
bool instance_start(Instance *instance, const char *id, int64_t timeout_ms, int64_t patience_ms,
                    GError **error);

/* Makes ROW's lifetime and CPU time hold for the machine, if there is one, while no hutchd runs. */
void instance_set_deadline(const Instance *instance, const SandboxRow *row);

/* Ends the machine and the link, if there are any. */
void instance_clear(Instance *instance);
Instance instance_steal(Instance *instance);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Instance, instance_clear)
