/* Giving a sandbox an instance from a snapshot: resume and rollback. */
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"

static Instance *restore(Sandboxes *sandboxes, const char *snapshot, const SandboxRow *row,
                         GError **error)
{
    g_autoptr(GError) cause = NULL;
    Instance *instance =
        sandboxes->runtime->restore(sandboxes->runtime, snapshot, row->datasets, &cause);

    if (error_is(cause, ERROR_INCOMPATIBLE))
        fail(error, ERROR_INCOMPATIBLE,
             "this host cannot restore the saved memory: %s. The data is kept; a cold boot "
             "(--cold) starts from the disk alone",
             cause->message);
    else if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return instance;
}

Instance *sandboxes_start_from(Sandboxes *sandboxes, const char *snapshot, bool cold,
                               const Template *template, const SandboxRow *row, GError **error)
{
    Runtime *runtime = sandboxes->runtime;
    g_autoptr(OwnedInstance) instance =
        cold ? runtime->boot(runtime, snapshot, row->datasets, template, error)
             : restore(sandboxes, snapshot, row, error);

    return instance && instance_start(instance, row->id, sandboxes->options.guest_timeout_ms, error)
               ? g_steal_pointer(&instance)
               : NULL;
}

/* A sandbox that is running has its room already, and only queues. The daemon has no ACTOR. */
static Reservation *queue(Sandbox *sandbox, const Actor *actor, bool restores_memory,
                          GError **error)
{
    bool needs_room = sandbox->row->saved;
    g_autoptr(Reservation) reservation = NULL;

    if (!sandbox_check_limits(sandbox, restores_memory, error) ||
        !(reservation = admission_reserve(sandbox->facts.owner->admission, sandbox->row, needs_room,
                                          error)) ||
        (actor && needs_room && !reservation_check_queue(reservation, error)))
        return NULL;
    reservation_await_start(reservation);
    return g_steal_pointer(&reservation);
}

static void drop_saved(Sandbox *sandbox, const SandboxRow *earlier)
{
    if (earlier->saved)
        sandbox->runtime->remove_snapshot(sandbox->runtime, earlier->saved, true);
}

static void begin_generation(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    sandbox->generation++;
}

/* The restored instance writes to the snapshot's own disk, so it may run only after the commit. */
static bool load(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                 GError **error)
{
    Sandboxes *owner = sandbox->facts.owner;
    const SandboxRow *paused = sandbox->row;
    g_autoptr(Reservation) reservation = queue(sandbox, actor, !cold, error);
    g_autoptr(OwnedInstance) instance = NULL;

    if (!reservation)
        return false;
    SERVICES_CALL(&sandbox->services, before_resume);
    instance = cold ? sandboxes_start_from(owner, paused->saved, true, sandbox->facts.template,
                                           paused, error)
                    : restore(owner, paused->saved, paused, error);
    if (!instance)
        return false;

    g_autoptr(SandboxRow) row = sandbox_next_row(sandbox, STATE_RUNNING);
    row->timeout_ms = timeout_ms ?: row->timeout_ms;
    row_set_running(row, instance);
    if (paused->drained_ms && !timeout_ms)
        row->expires_at = now_ms() + paused->drained_ms;
    if (!sandbox_commit(sandbox, &row, &instance, error))
        return false;
    reservation_keep(reservation);
    return true;
}

/* After a resume whose guest did not answer. Paused, its lifetime does not run out, and a cold boot
 * stays possible. Returns whether the sandbox is back in the snapshot that it came from. */
static bool undo_resume(Sandbox *sandbox, const SandboxRow *paused)
{
    g_autoptr(SandboxRow) row = sandbox_row_copy(paused);
    g_autoptr(OwnedInstance) instance = NULL;

    if (sandbox_pause_locked(
            sandbox, &(Pause){.reason = REASON_RESUME_FAILED, .may_use_reserve = true}, NULL) ||
        !instance_has_exited(sandbox->instance) ||
        !sandbox->runtime->is_untouched(sandbox->runtime, paused->saved) ||
        !sandbox_commit(sandbox, &row, &instance, NULL))
        return false;
    admission_release(sandbox->facts.owner->admission, paused);
    return true;
}

bool sandbox_resume_locked(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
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
        cold ||
        sandbox_reconnect(
            sandbox, MAX(START_TIMEOUT_MS, sandbox->facts.owner->options.guest_timeout_ms), error);
    if (answers || !undo_resume(sandbox, paused))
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
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);

    if (!operation || !sandbox->row->saved)
        return operation != NULL;
    cold |= sandbox->row->resumes_cold;
    if (!sandbox_resume_locked(sandbox, actor, timeout_ms, cold, error))
        return false;
    g_clear_pointer(&operation, operation_unlock);
    if (cold)
        SERVICES_CALL(&sandbox->services, booted);
    return true;
}

/* The services go back first, so that no crash leaves a sandbox rolled back without them. If the
 * rest fails, they go forward again. */
static bool commit_rollback(Sandbox *sandbox, const Actor *actor, const SnapshotRow *snapshot,
                            SandboxRow **row, Instance **instance, GError **error)
{
    g_autoptr(SnapshotRow) before = sandbox_describe_snapshot(sandbox);

    if (SERVICES_ALL(&sandbox->services, roll_back, actor, snapshot, error) &&
        sandbox_commit(sandbox, row, instance, error))
        return true;
    SERVICES_CALL(&sandbox->services, roll_back, actor, before, NULL);
    return false;
}

static bool roll_back(Sandbox *sandbox, const Actor *actor, const SnapshotRow *snapshot, bool force,
                      GError **error)
{
    Sandboxes *owner = sandbox->facts.owner;
    g_autoptr(Reservation) reservation = queue(sandbox, actor, true, error);

    if (!reservation)
        return false;

    g_auto(Save) save = save_begin(&sandbox->services, BEFORE_ROLLBACK);
    if (save.unsaved && !force)
        return fail(error, ERROR_UNSAVED, "%s", save.unsaved->message);
    sandbox->runtime->optimize(sandbox->runtime, snapshot->id, ANY_NUMBER_OF_RESTORES);

    g_autoptr(OwnedInstance) instance = sandboxes_start_from(
        owner, snapshot->id, false, sandbox->facts.template, sandbox->row, error);
    if (!instance ||
        !SERVICES_ALL(&owner->services, provision, sandbox->row, instance->guest, error))
        return snapshots_explain_failure(owner, snapshot->id, error);

    g_autoptr(SandboxRow) earlier = sandbox_row_copy(sandbox->row);
    g_autoptr(SandboxRow) row = sandbox_next_row(sandbox, STATE_RUNNING);
    row_set_running(row, instance);
    row->expires_at = earlier->expires_at ?: row->expires_at;
    if (!commit_rollback(sandbox, actor, snapshot, &row, &instance, error))
        return false;
    reservation_keep(reservation);
    drop_saved(sandbox, earlier);
    begin_generation(sandbox);
    sandbox_emit(sandbox, actor, "sandbox.rolled_back",
                 event_details("snapshot", snapshot->id, NULL));
    return true;
}

bool sandbox_rollback(Sandbox *sandbox, const Actor *actor, const char *reference, bool force,
                      GError **error)
{
    const char *scope = *sandbox->facts.tenant ? sandbox->facts.tenant : NULL;
    g_autoptr(SnapshotRow) snapshot =
        sandbox_check_has_guest(sandbox, error)
            ? snapshots_find(sandbox->facts.owner, scope, reference, error)
            : NULL;
    g_autoptr(OperationLock) operation = snapshot ? operation_lock(sandbox, error) : NULL;

    if (!operation)
        return false;

    const SandboxRow *row = sandbox->row;
    if (!g_str_equal(row->template, snapshot->template) ||
        g_strcmp0(row->template_version, snapshot->template_version) != 0 ||
        row->cpus != snapshot->cpus || row->memory_mb != snapshot->memory_mb ||
        row->disk_mb != snapshot->disk_mb)
        return fail(error, ERROR_CONFLICT,
                    "the snapshot has another template, version or size than the sandbox: "
                    "create a new sandbox from it");
    return (SERVICES_ALL(&sandbox->facts.owner->services, check_rollback, row, snapshot, error) &&
            (force || sandbox_resume_if_unsaved(sandbox, actor, error)) &&
            roll_back(sandbox, actor, snapshot, force, error)) ||
           fail_within(error, "cannot roll back");
}
