/* Saving a sandbox's machine: for a pause, or as a copy for a snapshot or a fork. */
#include "daemon/runtime/vm/qemu/snapshot-trim.h"
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/sandbox/branches.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/workspaces.h"

enum {
    EXIT_TIMEOUT_MS = 60 * 1000,
    /* For a sync that matters only if the memory is lost. */
    SYNC_TIMEOUT_MS = 5 * 1000,
};

static void thaw(Sandbox *sandbox)
{
    if (sandbox->instance.guest)
        guest_thaw(sandbox->instance.guest, NULL);
}

/* Returns whether the disk could be booted alone. A guest that does not answer is saved as it is.
 */
static bool freeze(Sandbox *sandbox, bool needs_disk)
{
    int64_t patience = sandbox->owner->options.guest_timeout_ms;

    if (!sandbox->instance.guest)
        sandbox_reconnect(sandbox, RECONNECT_TIMEOUT_MS, NULL);
    return sandbox->instance.guest &&
           guest_freeze(sandbox->instance.guest,
                        needs_disk ? patience : MIN(patience, SYNC_TIMEOUT_MS));
}

static bool check_room(const Sandbox *sandbox, GError **error)
{
    /* On a full disk, the guest's sync would only stop the machine. */
    return hypervisor_check_room(sandbox->owner->hypervisor, 0, error);
}

/* Clears *COLD unless the disk alone would do. */
static bool capture(Sandbox *sandbox, const char *snapshot, bool frozen, bool *cold, GError **error)
{
    *cold &= freeze(sandbox, *cold);

    bool captured = machine_capture(sandbox->instance.machine, snapshot, frozen, error);
    if (frozen || !captured)
        thaw(sandbox);
    return captured;
}

/* Changes that cannot be saved stay in the sandbox, and so are in the copy too. */
bool sandbox_copy_state(Sandbox *sandbox, const char *snapshot, char **mounts, GError **error)
{
    if (sandbox->row->resumes_cold)
        return fail(error, ERROR_CONFLICT,
                    "the sandbox was paused without its memory: resume it first");

    g_autoptr(DiskClaim) claim = sandbox_claim_disk(sandbox, true, error);
    if (!claim)
        return false;
    if (sandbox->row->saved) {
        *mounts = mounts_mark(sandbox);
        return snapshot_copy(sandbox->owner->hypervisor, sandbox->row->saved, snapshot, error);
    }
    if (!check_room(sandbox, error))
        return false;

    G_GNUC_UNUSED g_autoptr(MountsLock) lock = mounts_lock(sandbox);
    mounts_save_before(sandbox, BEFORE_SNAPSHOT, NULL);
    *mounts = mounts_mark(sandbox);
    return capture(sandbox, snapshot, true, &(bool){false}, error);
}

static SandboxRow *paused_row(const Sandbox *sandbox, const Pause *pause, const char *saved)
{
    SandboxRow *row = sandbox_next_row(sandbox, STATE_PAUSED);

    row->saved = g_strdup(saved);
    row->paused_at = now_ms();
    row->reason = g_strdup(pause->reason);
    row->detail = g_strdup(pause->detail);
    row->unsaved = g_strdup(pause->unsaved ? pause->unsaved->message : "");
    row->resumes_cold = pause->cold;
    if (g_strcmp0(pause->reason, REASON_DRAIN) == 0)
        row->drained_ms = MAX(1, sandbox->row->expires_at - row->paused_at);
    return row;
}

bool sandbox_pause_in_turn(Sandbox *sandbox, const Pause *asked, GError **error)
{
    int64_t began_at = now_ms();
    Sandboxes *owner = sandbox->owner;
    g_autofree char *saved = id_new();
    g_autoptr(GError) unsaved = NULL;
    Pause pause = *asked;

    if (!check_room(sandbox, error))
        return fail_within(error, "cannot pause the sandbox");

    G_GNUC_UNUSED g_autoptr(MountsLock) lock = mounts_lock(sandbox);
    if (!pause.unsaved && !mounts_save_before(sandbox, BEFORE_PAUSE, &unsaved))
        pause.unsaved = unsaved;
    if (!capture(sandbox, saved, false, &pause.cold, error))
        return fail_within(error, "cannot pause the sandbox");

    g_autoptr(SandboxRow) row = paused_row(sandbox, &pause, saved);
    g_auto(Instance) instance = {0};
    if (!sandbox_commit(sandbox, &row, &instance, error)) {
        snapshot_remove(owner->hypervisor, saved);
        machine_start_cpus(sandbox->instance.machine, NULL);
        thaw(sandbox);
        return fail_within(error, "cannot pause the sandbox");
    }

    /* Its memory is free, and its hold on the disk is gone, only once QEMU has exited. */
    machine_kill(instance.machine);
    machine_await_exit(instance.machine, deadline_after(EXIT_TIMEOUT_MS));
    admission_release(owner->admission, sandbox->row);
    if (pause.cold)
        snapshot_drop_memory(owner->hypervisor, saved);
    else
        hypervisor_defer(owner->hypervisor, snapshot_merge_if_large, saved);
    sandbox_emit(sandbox, pause.actor, "sandbox.paused",
                 event_with(event_details("reason", pause.reason, "detail", pause.detail, "memory",
                                          pause.cold ? "dropped" : NULL, NULL),
                            "took_ms", MAX(0, now_ms() - began_at)));
    return true;
}

bool sandbox_pause(Sandbox *sandbox, const Actor *actor, bool cold, GError **error)
{
    g_autoptr(Turn) turn = turn_take(sandbox, error);

    if (!turn || sandbox->row->saved)
        return turn != NULL;

    g_autoptr(DiskClaim) claim = NULL;
    return sandboxes_check_storage(sandbox->owner, sandbox->tenant, error) &&
           (claim = sandbox_claim_disk(sandbox, false, error)) &&
           sandbox_pause_in_turn(sandbox, &(Pause){actor, .cold = cold}, error);
}
