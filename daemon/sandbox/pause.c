/* Saving a sandbox's instance: for a pause, or as a copy for a snapshot or a fork. */
#include "daemon/sandbox/private.h"

enum {
    EXIT_TIMEOUT_MS = 60 * 1000,
    /* For a sync that matters only if the memory is lost. */
    SYNC_TIMEOUT_MS = 5 * 1000,
};

static void thaw(Sandbox *sandbox)
{
    if (sandbox_guest(sandbox))
        guest_thaw(sandbox_guest(sandbox), NULL);
}

/* Returns whether the disk could be booted alone. A guest that does not answer is saved as it is.
 */
static bool freeze(Sandbox *sandbox, bool needs_disk)
{
    int64_t timeout_ms = sandbox->facts.owner->options.guest_timeout_ms;

    if (!sandbox_guest(sandbox))
        sandbox_reconnect(sandbox, RECONNECT_TIMEOUT_MS, NULL);
    return sandbox_guest(sandbox) &&
           guest_freeze(sandbox_guest(sandbox),
                        needs_disk ? timeout_ms : MIN(timeout_ms, SYNC_TIMEOUT_MS));
}

/* On a full disk, the guest's sync would only stall the instance. */
static bool check_room(const Sandbox *sandbox, GError **error)
{
    return sandbox->runtime->check_room(sandbox->runtime, error);
}

/* Clears *COLD unless the disk alone would do. */
static bool save_instance(Sandbox *sandbox, const char *snapshot, bool keeps_running, bool *cold,
                          GError **error)
{
    *cold &= freeze(sandbox, *cold);

    bool saved = sandbox->runtime->save(sandbox->instance, snapshot, keeps_running, error);
    if (keeps_running || !saved)
        thaw(sandbox);
    return saved;
}

SnapshotRow *sandbox_describe_snapshot(Sandbox *sandbox)
{
    const SandboxRow *row = sandbox->row;
    SnapshotRow *snapshot = snapshot_row_copy(&(SnapshotRow){
        .tenant = row->tenant,
        .sandbox = row->id,
        .template = row->template,
        .template_version = row->template_version,
        .user = row->user,
        .env = row->env,
        .datasets = row->datasets,
        .cpus = row->cpus,
        .memory_mb = row->memory_mb,
        .disk_mb = row->disk_mb,
        .created_at = now_ms(),
    });

    SERVICES_CALL(&sandbox->services, describe_snapshot, snapshot);
    return snapshot;
}

/* Work that cannot be saved stays in the sandbox, and so is in the copy too. */
static SnapshotRow *copy_running(Sandbox *sandbox, const char *id, GError **error)
{
    if (!check_room(sandbox, error))
        return NULL;

    G_GNUC_UNUSED g_auto(Save) save = save_begin(&sandbox->services, BEFORE_SNAPSHOT);
    g_autoptr(SnapshotRow) snapshot = sandbox_describe_snapshot(sandbox);
    return save_instance(sandbox, id, true, &(bool){false}, error) ? g_steal_pointer(&snapshot)
                                                                   : NULL;
}

static SnapshotRow *copy_paused(Sandbox *sandbox, const char *id, GError **error)
{
    g_autoptr(SnapshotRow) snapshot = sandbox_describe_snapshot(sandbox);

    return sandbox->runtime->copy_snapshot(sandbox->runtime, sandbox->row->saved, id, error)
               ? g_steal_pointer(&snapshot)
               : NULL;
}

SnapshotRow *sandbox_copy_state(Sandbox *sandbox, const char *id, GError **error)
{
    if (sandbox->row->resumes_cold) {
        fail(error, ERROR_CONFLICT, "the sandbox was paused without its memory: resume it first");
        return NULL;
    }

    g_autoptr(DiskClaim) claim = sandbox_claim_disk(sandbox, true, error);
    return claim ? (sandbox->row->saved ? copy_paused : copy_running)(sandbox, id, error) : NULL;
}

static SandboxRow *paused_row(const Sandbox *sandbox, const Pause *pause, const char *saved)
{
    SandboxRow *row = sandbox_next_row(sandbox, STATE_PAUSED);

    row->saved = g_strdup(saved);
    row->paused_at = now_ms();
    row->reason = g_strdup(pause->reason);
    row->detail = g_strdup(pause->detail);
    row->unsaved = g_strdup(pause->save->unsaved ? pause->save->unsaved->message : "");
    row->resumes_cold = pause->cold;
    if (g_strcmp0(pause->reason, REASON_DRAIN) == 0)
        row->drained_ms = MAX(1, sandbox->row->expires_at - row->paused_at);
    return row;
}

static bool commit_pause(Sandbox *sandbox, Pause *pause, GError **error)
{
    Runtime *runtime = sandbox->runtime;
    g_autofree char *saved = id_new();

    if (!save_instance(sandbox, saved, false, &pause->cold, error))
        return false;

    g_autoptr(SandboxRow) row = paused_row(sandbox, pause, saved);
    g_autoptr(OwnedInstance) instance = NULL;
    if (!sandbox_commit(sandbox, &row, &instance, error)) {
        runtime->remove_snapshot(runtime, saved, false);
        runtime->run(sandbox->instance, NULL);
        thaw(sandbox);
        return false;
    }

    /* Its memory is free, and its hold on the disk is gone, only once the process has exited. */
    runtime->kill(instance);
    runtime->await_exit(instance, deadline_after(EXIT_TIMEOUT_MS));
    admission_release(sandbox->facts.owner->admission, sandbox->row);
    if (pause->cold)
        runtime->drop_memory(runtime, saved);
    else
        runtime->optimize_later(runtime, saved, 1);
    return true;
}

static bool save_and_commit(Sandbox *sandbox, Pause *pause, GError **error)
{
    if (pause->save)
        return commit_pause(sandbox, pause, error);

    g_auto(Save) save = save_begin(&sandbox->services, BEFORE_PAUSE);
    pause->save = &save;

    bool paused = commit_pause(sandbox, pause, error);
    pause->save = NULL;
    return paused;
}

bool sandbox_pause_locked(Sandbox *sandbox, const Pause *asked, GError **error)
{
    int64_t began_at = now_ms();
    Pause pause = *asked;
    g_autoptr(DiskClaim) claim = NULL;

    if (!sandbox_check_has_guest(sandbox, error))
        return false;
    if (!pause.may_use_reserve && !(claim = sandbox_claim_disk(sandbox, false, error)))
        return false;
    if (!check_room(sandbox, error) || !save_and_commit(sandbox, &pause, error))
        return fail_within(error, "cannot pause the sandbox");
    sandbox_emit(sandbox, pause.actor, "sandbox.paused",
                 event_with(event_details("reason", pause.reason, "detail", pause.detail, "memory",
                                          pause.cold ? "dropped" : NULL, NULL),
                            "took_ms", MAX(0, now_ms() - began_at)));
    return true;
}

bool sandbox_pause(Sandbox *sandbox, const Actor *actor, bool cold, GError **error)
{
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);

    if (!operation || sandbox->row->saved)
        return operation != NULL;
    return sandboxes_check_storage(sandbox->facts.owner, sandbox->facts.tenant, error) &&
           sandbox_pause_locked(sandbox, &(Pause){actor, .cold = cold}, error);
}
