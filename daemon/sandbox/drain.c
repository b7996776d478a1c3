#include "daemon/sandbox/drain.h"

#include "daemon/sandbox/private.h"

enum {
    STRAGGLER_WAIT_US = 20 * 1000,
    /* For the requests to sandboxes that cannot be paused. */
    GRACE_MS = 10 * 1000,
};

/* Returns 1 if it changed the sandbox, 0 if there was nothing to do, or -1. */
typedef int Action(Sandbox *sandbox, GError **error);

typedef struct {
    Action *act;
    GMutex lock;
    int64_t changed, failed;
    GError *first_error;
} Round;

static void act_on_one(void *argument, void *context)
{
    Sandbox *sandbox = argument;
    Round *round = context;
    g_autoptr(GError) error = NULL;
    int outcome = round->act(sandbox, &error);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&round->lock);

    round->changed += outcome > 0;
    if (outcome >= 0)
        return;
    fail_within(&error, "sandbox %s", sandbox->facts.id);
    g_warning("%s", error->message);
    if (round->failed++ == 0)
        round->first_error = g_steal_pointer(&error);
}

/* Adds the number of those that were changed to *COUNT. */
static bool act_on_all(Sandboxes *sandboxes, Action *act, int64_t *count, GError **error)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, NULL);
    Round round = {.act = act};
    GThreadPool *workers =
        g_thread_pool_new(act_on_one, &round, g_get_num_processors(), FALSE, NULL);

    for (guint i = 0; i < live->len; i++)
        g_thread_pool_push(workers, live->pdata[i], NULL);
    g_thread_pool_free(workers, FALSE, TRUE);

    *count += round.changed;
    if (round.failed == 0)
        return true;
    g_propagate_error(error, round.first_error);
    return fail_within(error, "%ld done and %ld failed; the first", *count, round.failed);
}

static int pause_one(Sandbox *sandbox, GError **error)
{
    g_autoptr(OperationLock) operation = operation_lock(sandbox, NULL);

    if (!operation || sandbox->row->saved || !sandbox->facts.has_guest)
        return 0;
    return sandbox_pause_locked(sandbox, &(Pause){.reason = REASON_DRAIN, .may_use_reserve = true},
                                error)
               ? 1
               : -1;
}

static int end_one(Sandbox *sandbox, GError **error G_GNUC_UNUSED)
{
    g_autoptr(OperationLock) operation =
        sandbox->facts.has_guest ? NULL : operation_lock(sandbox, NULL);

    if (operation)
        sandbox_end(sandbox, REASON_DRAIN, "the host was drained, and it cannot be paused");
    return operation != NULL;
}

static int end_one_if_unused(Sandbox *sandbox, GError **error)
{
    g_autoptr(Instance) instance = sandbox_ref_instance(sandbox);

    if (!instance || !instance->engine || engine_has_requests(instance->engine) ||
        sandbox_activity(sandbox).sessions > 0)
        return 0;
    return end_one(sandbox, error);
}

static int resume_one(Sandbox *sandbox, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    if (!row->drained_ms || sandboxes_are_draining(sandbox->facts.owner))
        return 0;
    return sandbox_resume(sandbox, NULL, 0, false, error) ? 1 : -1;
}

bool sandboxes_drain(Sandboxes *sandboxes, int64_t *paused, GError **error)
{
    Deadline grace = deadline_after(GRACE_MS);
    int64_t ended = 0;

    *paused = 0;
    admission_set_closed(sandboxes->admission, true);

    /* What was admitted before the drain began may still be starting. */
    while (admission_load(sandboxes->admission, NULL).sandboxes > 0) {
        if (!sandboxes_are_draining(sandboxes))
            return fail(error, ERROR_CONFLICT, "the drain was called off");
        if (!act_on_all(sandboxes, deadline_remaining(grace) ? end_one_if_unused : end_one, &ended,
                        error) ||
            !act_on_all(sandboxes, pause_one, paused, error))
            return false;
        g_usleep(STRAGGLER_WAIT_US);
    }
    return true;
}

bool sandboxes_undrain(Sandboxes *sandboxes, int64_t *resumed, GError **error)
{
    *resumed = 0;
    admission_set_closed(sandboxes->admission, false);
    return act_on_all(sandboxes, resume_one, resumed, error);
}

bool sandboxes_are_draining(Sandboxes *sandboxes)
{
    return admission_is_closed(sandboxes->admission);
}
