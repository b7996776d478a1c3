/* Giving a sandbox a machine from a snapshot: resume and rollback. */
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/sandbox/branches.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/secrets.h"
#include "daemon/sandbox/snapshots.h"
#include "daemon/sandbox/workspaces.h"

static Machine *restore(Sandboxes *sandboxes, const char *snapshot, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Machine *machine = machine_restore(sandboxes->hypervisor, snapshot, &cause);

    if (error_is(cause, ERROR_INCOMPATIBLE))
        fail(error, ERROR_INCOMPATIBLE,
             "this host cannot restore the saved memory: %s. The data is kept; a cold boot "
             "(--cold) starts from the disk alone",
             cause->message);
    else if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return machine;
}

bool sandboxes_start_from(Sandboxes *sandboxes, const char *snapshot, bool cold,
                          const Template *template, const char *id, Instance *instance,
                          GError **error)
{
    instance->machine = cold ? machine_boot_disk(sandboxes->hypervisor, snapshot,
                                                 template ? template->image : NULL, error)
                             : restore(sandboxes, snapshot, error);
    return instance->machine && instance_start(instance, id, sandboxes_start_timeout(sandboxes),
                                               sandboxes->options.guest_timeout_ms, error);
}

/* A sandbox that is running has its room already, and only queues. The daemon has no ACTOR. */
static Reservation *queue(Sandbox *sandbox, const Actor *actor, bool restores_memory,
                          GError **error)
{
    bool needs_room = sandbox->row->saved;
    g_autoptr(Reservation) ticket = NULL;

    if (!sandbox_check_limits(sandbox, restores_memory, error) ||
        !(ticket = admission_reserve(sandbox->owner->admission, sandbox->row, needs_room, error)) ||
        (actor && needs_room && !reservation_check_queue(ticket, error)))
        return NULL;
    reservation_await_start(ticket);
    return g_steal_pointer(&ticket);
}

static void drop_saved(Sandbox *sandbox, const SandboxRow *earlier)
{
    if (earlier->saved)
        hypervisor_defer(sandbox->owner->hypervisor, snapshot_remove, earlier->saved);
}

static void begin_generation(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    sandbox->generation++;
}

/* The restored machine writes to the snapshot's own disk, so it may run only after the commit. */
static bool load(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                 GError **error)
{
    Sandboxes *owner = sandbox->owner;
    const SandboxRow *paused = sandbox->row;
    g_autoptr(Reservation) ticket = queue(sandbox, actor, !cold, error);
    g_auto(Instance) instance = {0};

    if (!ticket)
        return false;
    sandbox_meter(sandbox); /* while it has a size */
    if (cold ? !sandboxes_start_from(owner, paused->saved, true, sandbox->template, sandbox->id,
                                     &instance, error)
             : !(instance.machine = restore(owner, paused->saved, error)))
        return false;

    g_autoptr(SandboxRow) row = sandbox_next_row(sandbox, STATE_RUNNING);
    row->timeout_ms = timeout_ms ?: row->timeout_ms;
    row_set_running(row, owner, instance.machine);
    if (paused->drained_ms && !timeout_ms)
        row->expires_at = now_ms() + paused->drained_ms;
    if (!sandbox_commit(sandbox, &row, &instance, error))
        return false;
    reservation_keep(ticket);
    return true;
}

/* After a resume whose guest did not answer. Paused, its lifetime does not run out, and a cold boot
 * stays possible. Returns whether the sandbox is back in the snapshot that it came from. */
static bool put_back(Sandbox *sandbox, const SandboxRow *paused)
{
    g_autoptr(SandboxRow) row = sandbox_row_copy(paused);
    g_auto(Instance) instance = {0};

    if (sandbox_pause_in_turn(sandbox, &(Pause){.reason = REASON_RESUME_FAILED}, NULL) ||
        !machine_await_exit(sandbox->instance.machine, 0) ||
        !snapshot_is_untouched(sandbox->owner->hypervisor, paused->saved) ||
        !sandbox_commit(sandbox, &row, &instance, NULL))
        return false;
    admission_release(sandbox->owner->admission, paused);
    return true;
}

bool sandbox_resume_in_turn(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                            GError **error)
{
    int64_t began_at = now_ms();
    g_autoptr(SandboxRow) paused = sandbox_row_copy(sandbox->row);

    cold |= paused->resumes_cold;
    if (!load(sandbox, actor, timeout_ms, cold, error))
        return fail_within(error, "cannot resume the sandbox");
    if (cold)
        begin_generation(sandbox);

    bool answers =
        cold || sandbox_reconnect(sandbox, sandboxes_start_timeout(sandbox->owner), error);
    if (answers || !put_back(sandbox, paused))
        drop_saved(sandbox, paused);
    if (!answers)
        return fail_within(error, "cannot resume the sandbox");
    sandbox_emit(sandbox, actor, "sandbox.resumed",
                 event_with(event_details("memory", cold ? "dropped" : NULL, NULL), "took_ms",
                            MAX(0, now_ms() - began_at)));
    return true;
}

bool sandbox_resume(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                    GError **error)
{
    g_autoptr(Turn) turn = turn_take(sandbox, error);

    if (!turn || !sandbox->row->saved)
        return turn != NULL;
    cold |= sandbox->row->resumes_cold;
    if (!sandbox_resume_in_turn(sandbox, actor, timeout_ms, cold, error))
        return false;
    g_clear_pointer(&turn, turn_end);
    if (cold)
        sandbox_start_after_boot(sandbox);
    return true;
}

static bool save_before_rollback(Sandbox *sandbox, bool force, GError **error)
{
    g_autoptr(GError) unsaved = NULL;

    return mounts_save_before(sandbox, BEFORE_ROLLBACK, &unsaved) || force ||
           fail(error, ERROR_UNSAVED, "%s", unsaved->message);
}

/* The workspaces go back first, so that no crash leaves a sandbox rolled back without them. If the
 * rest fails, they go forward again. */
static bool commit_rollback(Sandbox *sandbox, const Actor *actor, const SnapshotRow *snapshot,
                            SandboxRow **row, Instance *instance, GError **error)
{
    g_autofree char *before = mounts_mark(sandbox);
    int64_t began_at = now_ms();

    if (mounts_undo(sandbox, actor, snapshot->mounts, snapshot->created_at, error) &&
        sandbox_commit(sandbox, row, instance, error))
        return true;
    mounts_undo(sandbox, actor, before, began_at, NULL);
    return false;
}

static bool roll_back(Sandbox *sandbox, const Actor *actor, const SnapshotRow *snapshot, bool force,
                      GError **error)
{
    Sandboxes *owner = sandbox->owner;
    g_autoptr(Reservation) ticket = queue(sandbox, actor, true, error);

    if (!ticket)
        return false;

    G_GNUC_UNUSED g_autoptr(MountsLock) lock = mounts_lock(sandbox);
    g_auto(Instance) instance = {0};
    if (!save_before_rollback(sandbox, force, error))
        return false;
    snapshot_merge(owner->hypervisor, snapshot->id);
    if (!sandboxes_start_from(owner, snapshot->id, false, sandbox->template, sandbox->id, &instance,
                              error) ||
        !sandboxes_instil_trust(owner, sandbox->row, instance.guest, error))
        return snapshots_explain_failure(owner, snapshot->id, error);

    g_autoptr(SandboxRow) earlier = sandbox_row_copy(sandbox->row);
    g_autoptr(SandboxRow) row = sandbox_next_row(sandbox, STATE_RUNNING);
    row_set_running(row, owner, instance.machine);
    row->expires_at = earlier->expires_at ?: row->expires_at;
    if (!commit_rollback(sandbox, actor, snapshot, &row, &instance, error))
        return false;
    reservation_keep(ticket);
    drop_saved(sandbox, earlier);
    begin_generation(sandbox);
    sandbox_emit(sandbox, actor, "sandbox.rolled_back",
                 event_details("snapshot", snapshot->id, NULL));
    return true;
}

bool sandbox_rollback(Sandbox *sandbox, const Actor *actor, const char *reference, bool force,
                      GError **error)
{
    const char *scope = *sandbox->tenant ? sandbox->tenant : NULL;
    g_autoptr(SnapshotRow) snapshot = snapshots_find(sandbox->owner, scope, reference, error);
    g_autoptr(Turn) turn = snapshot ? turn_take(sandbox, error) : NULL;

    if (!turn)
        return false;

    const SandboxRow *row = sandbox->row;
    if (!g_str_equal(row->template, snapshot->template) ||
        g_strcmp0(row->template_version, snapshot->template_version) != 0 ||
        row->cpus != snapshot->cpus || row->memory_mb != snapshot->memory_mb ||
        row->disk_mb != snapshot->disk_mb)
        return fail(error, ERROR_CONFLICT,
                    "the snapshot has another template, version or size than the sandbox: "
                    "create a new sandbox from it");
    return (mounts_check_rollback(sandbox->owner, row, snapshot->mounts, error) &&
            (force || sandbox_resume_if_unsaved(sandbox, actor, error)) &&
            roll_back(sandbox, actor, snapshot, force, error)) ||
           fail_within(error, "cannot roll back");
}
