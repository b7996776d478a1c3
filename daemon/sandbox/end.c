/*
 * The end of a sandbox. Work is never dropped: if a service cannot save what the guest holds, the
 * sandbox is paused instead, and kept until that can be saved or its owner gives it up.
 */
#include "daemon/sandbox/private.h"

enum {
    /* How long a removal waits for another operation before it cuts that short. */
    REMOVAL_TIMEOUT_MS = 3000,
};

typedef struct {
    const Actor *actor;
    const char *reason, *detail;
    bool force; /* what cannot be saved is given up */
} Ending;

static void commit_end(Sandbox *sandbox, const Ending *ending)
{
    Sandboxes *owner = sandbox->facts.owner;
    g_autoptr(SandboxRow) row = sandbox_next_row(sandbox, STATE_ENDED);
    g_autofree char *saved = g_strdup(sandbox->row->saved);
    g_autoptr(GError) error = NULL;
    Instance *instance = NULL;

    row->reason = g_strdup(ending->reason);
    row->detail = g_strdup(ending->detail);
    row->ended_at = now_ms();
    g_free(row->env);
    row->env = g_strdup("{}");
    if (sandbox_row_is(sandbox->row, STATE_RUNNING))
        admission_release(owner->admission, row);

    /* On a full disk the end goes ahead all the same, since it is what makes room. */
    bool stored = store_put_sandboxes(owner->store, &row, 1, &error);
    SERVICES_CALL(&sandbox->services, ended, row);
    sandbox_emit(sandbox, ending->actor, "sandbox.ended",
                 event_details("reason", ending->reason, "detail", ending->detail, NULL));
    sandboxes_drop(owner, sandbox);
    sandbox_install(sandbox, &row, &instance);
    g_clear_pointer(&instance, instance_destroy);
    if (saved)
        sandbox->runtime->remove_snapshot(sandbox->runtime, saved, false);
    if (!stored) {
        g_warning("sandbox %s: cannot store its end yet: %s", sandbox->facts.id, error->message);
        g_async_queue_push(owner->unstored_ends, sandbox_row_copy(sandbox->row));
    }
}

static bool keep(Sandbox *sandbox, const Ending *ending, const Save *save, GError **error)
{
    const char *detail = ending->actor ? "it was to be removed" : ending->detail;
    Pause pause = {ending->actor, REASON_UNSAVED, detail, .save = save};
    g_autoptr(GError) cause = NULL;

    if (sandbox_pause_locked(sandbox, &pause, &cause))
        return fail(error, ERROR_UNSAVED, "the sandbox is kept, paused: %s",
                    save->unsaved->message);
    g_warning("sandbox %s: %s", sandbox->facts.id, cause->message);
    sandbox->pause_retry_at = now_ms() + PAUSE_RETRY_MS;
    return fail(error, ERROR_UNSAVED, "the sandbox is kept: %s", save->unsaved->message);
}

/* An instance that has exited has nothing left to keep. */
static bool end_or_keep(Sandbox *sandbox, const Ending *ending, GError **error)
{
    g_auto(Save) save = save_begin(&sandbox->services, BEFORE_END);

    if (save.unsaved && !ending->force && sandbox->instance &&
        !instance_has_exited(sandbox->instance))
        return keep(sandbox, ending, &save, error);
    commit_end(sandbox, ending);
    return true;
}

void sandbox_end(Sandbox *sandbox, const char *reason, const char *detail)
{
    end_or_keep(sandbox, &(Ending){NULL, reason, detail, false}, NULL);
}

void sandbox_abort(Sandbox *sandbox, const char *detail)
{
    end_or_keep(sandbox, &(Ending){NULL, REASON_START_FAILED, detail, true}, NULL);
}

bool sandbox_resume_if_unsaved(Sandbox *sandbox, const Actor *actor, GError **error)
{
    g_autofree char *unsaved = g_strdup(sandbox->row->unsaved);
    g_autoptr(GError) cause = NULL;

    if (!sandbox->row->saved || !SERVICES_ANY(&sandbox->services, holds_work) ||
        (unsaved && !*unsaved) || sandbox_resume_locked(sandbox, actor, 0, false, &cause))
        return true;
    return fail(error, ERROR_UNSAVED, "the sandbox is kept, paused: %s; %s",
                unsaved ?: "it may hold changes that are not saved", cause->message);
}

static bool is_paused_unsaved(const Sandbox *sandbox)
{
    return sandbox->row->saved && *(sandbox->row->unsaved ?: "");
}

bool sandbox_save_if_paused(Sandbox *sandbox, const Actor *actor, GError **error)
{
    g_autoptr(OperationLock) operation = operation_lock(sandbox, NULL);

    if (!operation || !is_paused_unsaved(sandbox))
        return true;
    return sandbox_resume_if_unsaved(sandbox, actor, error) &&
           sandbox_pause_locked(sandbox, &(Pause){actor, .may_use_reserve = true}, error) &&
           (!is_paused_unsaved(sandbox) || fail(error, ERROR_UNSAVED, "%s", sandbox->row->unsaved));
}

/* Kills an instance that holds up another operation, unless work could be lost with it. */
static void interrupt_operation(Sandbox *sandbox, bool force)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    sandbox->removers++;
    g_cond_broadcast(&sandbox->changed);
    if (!force && SERVICES_ANY(&sandbox->services, holds_work))
        return;
    do {
        int64_t until = deadline_after(REMOVAL_TIMEOUT_MS) * 1000;

        while (sandbox->is_busy && g_cond_wait_until(&sandbox->changed, &sandbox->lock, until))
            continue;
    } while (sandbox->is_busy && SERVICES_ANY(&sandbox->services, is_saving));
    if (sandbox->is_busy && sandbox->instance)
        sandbox->runtime->kill(sandbox->instance);
}

bool sandbox_remove(Sandbox *sandbox, const Actor *actor, bool force, GError **error)
{
    Ending ending = {actor, REASON_REMOVED, "it was removed", force};

    interrupt_operation(sandbox, force);

    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);
    bool removed = operation && (force || sandbox_resume_if_unsaved(sandbox, actor, error)) &&
                   end_or_keep(sandbox, &ending, error);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    sandbox->removers--;
    return removed;
}

bool row_is_kept(const SandboxRow *row)
{
    return g_strcmp0(row->reason, REASON_UNSAVED) == 0;
}

static unsigned count_kept(Sandboxes *sandboxes, const char *tenant)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant);
    unsigned kept = 0;

    for (guint i = 0; i < live->len; i++) {
        Sandbox *sandbox = live->pdata[i];
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

        kept += row_is_kept(sandbox->row);
    }
    return kept;
}

bool sandboxes_keep_too_many(Sandboxes *sandboxes, const char *tenant)
{
    return sandboxes_count_paused(sandboxes, tenant) >= MAX_KEPT_SANDBOXES &&
           count_kept(sandboxes, tenant) >= MAX_KEPT_SANDBOXES;
}
