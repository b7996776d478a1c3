/*
 * The end of a sandbox. Work is never dropped: a sandbox whose changes cannot be saved to its
 * workspaces is paused instead, and kept until they can be, or its owner gives them up.
 */
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/workspaces.h"

enum {
    /* How long a removal waits for another change before it cuts that short. */
    REMOVAL_TIMEOUT_MS = 3000,
    MAX_KEPT = 32,
};

typedef struct {
    const Actor *actor;
    const char *reason, *detail;
    bool force; /* what cannot be saved is given up */
} Ending;

static void commit_end(Sandbox *sandbox, const Ending *ending)
{
    Sandboxes *owner = sandbox->owner;
    g_autoptr(SandboxRow) row = sandbox_next_row(sandbox, STATE_ENDED);
    g_autofree char *saved = g_strdup(sandbox->row->saved);
    g_autoptr(GError) error = NULL;
    Instance instance = {0};

    row->reason = g_strdup(ending->reason);
    row->detail = g_strdup(ending->detail);
    row->ended_at = now_ms();
    g_free(row->env);
    row->env = g_strdup("{}");
    if (sandbox_row_is(sandbox->row, STATE_RUNNING))
        admission_release(owner->admission, row);

    /* On a full disk the end goes ahead all the same, since it is what makes room. */
    bool stored = store_put_sandboxes(owner->store, &row, 1, &error);
    sandbox_meter_end(sandbox, row);
    sandbox_emit(sandbox, ending->actor, "sandbox.ended",
                 event_details("reason", ending->reason, "detail", ending->detail, NULL));
    sandboxes_drop(owner, sandbox);
    sandbox_install(sandbox, &row, &instance);
    instance_clear(&instance);
    if (saved)
        snapshot_remove(owner->hypervisor, saved);
    if (!stored) {
        g_warning("sandbox %s: cannot store its end yet: %s", sandbox->id, error->message);
        g_async_queue_push(owner->unstored_ends, sandbox_row_copy(sandbox->row));
    }
}

/* A machine that has exited has nothing left to keep. */
static bool save_and_end(Sandbox *sandbox, const Ending *ending, GError **unsaved)
{
    G_GNUC_UNUSED g_autoptr(MountsLock) lock = mounts_lock(sandbox);

    if (!mounts_save_before(sandbox, BEFORE_END, unsaved) && !ending->force &&
        !machine_await_exit(sandbox->instance.machine, 0))
        return false;
    commit_end(sandbox, ending);
    return true;
}

static bool keep(Sandbox *sandbox, const Ending *ending, const GError *unsaved, GError **error)
{
    g_autofree char *detail =
        ending->actor ? g_strdup("it was to be removed") : g_strdup(ending->detail);
    Pause pause = {ending->actor, REASON_UNSAVED, detail, .unsaved = unsaved};
    g_autoptr(GError) cause = NULL;
    g_autoptr(DiskClaim) claim = sandbox_claim_disk(sandbox, false, &cause);

    if (claim && sandbox_pause_in_turn(sandbox, &pause, &cause))
        return fail(error, ERROR_UNSAVED, "the sandbox is kept, paused: %s", unsaved->message);
    g_warning("sandbox %s: %s", sandbox->id, cause->message);
    sandbox->pause_retry_at = now_ms() + PAUSE_RETRY_MS;
    return fail(error, ERROR_UNSAVED, "the sandbox is kept: %s", unsaved->message);
}

static bool end_or_keep(Sandbox *sandbox, const Ending *ending, GError **error)
{
    g_autoptr(GError) unsaved = NULL;

    return save_and_end(sandbox, ending, &unsaved) || keep(sandbox, ending, unsaved, error);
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

    if (!sandbox->row->saved || !mounts_are_writable(sandbox) || (unsaved && !*unsaved) ||
        sandbox_resume_in_turn(sandbox, actor, 0, false, &cause))
        return true;
    return fail(error, ERROR_UNSAVED, "the sandbox is kept, paused: %s; %s",
                unsaved ?: "it may hold changes that are not saved", cause->message);
}

/* Kills a machine that holds up another change, unless work could be lost with it. */
static void hurry_turn(Sandbox *sandbox, bool force)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    sandbox->removers++;
    g_cond_broadcast(&sandbox->changed);
    if (!force && mounts_are_writable(sandbox))
        return;
    do {
        int64_t until = deadline_after(REMOVAL_TIMEOUT_MS) * 1000;

        while (sandbox->turn_taken && g_cond_wait_until(&sandbox->changed, &sandbox->lock, until))
            continue;
    } while (sandbox->turn_taken && mounts_are_saving(sandbox));
    if (sandbox->turn_taken && sandbox->instance.machine)
        machine_kill(sandbox->instance.machine);
}

bool sandbox_remove(Sandbox *sandbox, const Actor *actor, bool force, GError **error)
{
    Ending ending = {actor, REASON_REMOVED, "it was removed", force};

    hurry_turn(sandbox, force);

    g_autoptr(Turn) turn = turn_take(sandbox, error);
    bool removed = turn && (force || sandbox_resume_if_unsaved(sandbox, actor, error)) &&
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

bool sandboxes_check_kept(Sandboxes *sandboxes, const char *tenant, GError **error)
{
    return sandboxes_holdings(sandboxes, tenant)->paused < MAX_KEPT ||
           count_kept(sandboxes, tenant) < MAX_KEPT ||
           fail(error, ERROR_QUOTA,
                "%d sandboxes are kept with changes that are not saved: save or remove some before "
                "starting another with a workspace",
                MAX_KEPT);
}
