#include "daemon/sandbox/private.h"

enum {
    SETTLE_MS = 1000
};

static const struct {
    const char *reason, *detail;
    int64_t slack; /* the growth that does not count, since even an idle guest writes a little */
} limits[LIMIT_COUNT] = {
    [LIMIT_HOST_DISK] = {"host-disk",
                         "the host's disk is running short, and its tenant has used its share: "
                         "remove sandboxes, snapshots or workspaces",
                         1 << 20},
    [LIMIT_HOST_MEMORY] = {"host-memory",
                           "the host's memory ran short, and its tenant had used its share: pause "
                           "or remove other sandboxes",
                           32 << 20},
    [LIMIT_STORAGE] = {"storage",
                       "its disk grew past the tenant's storage quota: remove sandboxes, snapshots "
                       "or workspaces, or have the quota raised",
                       1 << 20},
    [LIMIT_BUDGET] = {"budget", "the tenant has spent its budget: the operator can raise it", 0},
    [LIMIT_GRANT] = {"withdrawn", "the operator has withdrawn the tenant's grant of its runtime",
                     0},
};

const char *limit_detail(const char *reason)
{
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (g_strcmp0(reason, limits[limit].reason) == 0)
            return limits[limit].detail;
    return NULL;
}

const char *sandbox_limit_reason(const Sandbox *sandbox)
{
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (sandbox->enforcement.limits[limit].applies)
            return limits[limit].reason;
    return NULL;
}

Instance *sandbox_ref_instance(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return sandbox->instance ? instance_ref(sandbox->instance) : NULL;
}

bool sandbox_is_stopped(const Sandbox *sandbox)
{
    const Enforcement *enforcement = &sandbox->enforcement;
    const Instance *instance = sandbox->instance;

    return enforcement->stopped_for && instance &&
           g_str_equal(enforcement->stopped_instance, instance->id);
}

static const char *stop_detail(const Sandbox *sandbox)
{
    return limit_detail(sandbox->enforcement.stopped_for)
               ?: "it is due to end or pause, and cannot be saved yet";
}

/* Needs the mutex. */
static void mark_stopped(Sandbox *sandbox, const char *reason)
{
    Enforcement *enforcement = &sandbox->enforcement;
    bool is_new = !sandbox_is_stopped(sandbox);

    enforcement->stopped_for = reason;
    if (!is_new)
        return;
    enforcement->is_cut_off = false;
    g_strlcpy(enforcement->stopped_instance, sandbox->instance->id,
              sizeof enforcement->stopped_instance);
    sandbox_emit(sandbox, NULL, "sandbox.stopped",
                 event_details("reason", reason, "detail", stop_detail(sandbox), NULL));
}

/* Without a link, it is like any sandbox that has lost one: whoever needs its guest reconnects. */
void sandbox_stop(Sandbox *sandbox, const char *reason)
{
    sandbox->runtime->stop(sandbox->instance, NULL);

    g_mutex_lock(&sandbox->lock);
    Guest *guest = sandbox_swap_guest(sandbox, NULL);
    mark_stopped(sandbox, reason);
    g_mutex_unlock(&sandbox->lock);
    g_clear_pointer(&guest, guest_hang_up);
}

void sandbox_allow_to_continue(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    sandbox->enforcement.stopped_for = NULL;
    sandbox_emit(sandbox, NULL, "sandbox.continued", NULL);
}

static void *stop_without_lock(void *argument)
{
    g_autoptr(Sandbox) sandbox = argument;

    g_mutex_lock(&sandbox->lock);
    g_autoptr(Instance) instance =
        sandbox_is_stopped(sandbox) ? instance_ref(sandbox->instance) : NULL;
    g_mutex_unlock(&sandbox->lock);
    if (instance)
        sandbox->runtime->stop(instance, NULL);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    sandbox->enforcement.is_stopping = false;
    return NULL;
}

/* To the operation lock's holder, the guest has fallen silent, which any guest may do. */
void sandbox_cut_off(Sandbox *sandbox, const char *reason)
{
    if (sandbox->enforcement.is_stopping || !sandbox->facts.has_guest)
        return;
    mark_stopped(sandbox, reason);
    sandbox->enforcement.is_cut_off = sandbox->enforcement.is_stopping = true;
    g_thread_unref(g_thread_new("stop", stop_without_lock, sandbox_ref(sandbox)));
}

void sandbox_enforce(Sandbox *sandbox, Limit limit, LimitReport report)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    LimitState *state = &sandbox->enforcement.limits[limit];

    if (!sandbox->instance)
        return;

    bool is_growing = report.size > state->size;
    if (!report.is_reached || !state->baseline || report.size < state->baseline)
        state->baseline = report.size;
    state->size = report.size;

    int64_t excess = state->size - state->baseline;
    state->applies = report.is_chosen || excess > limits[limit].slack;
    if (!state->applies)
        return;
    sandbox->enforcement.continues_at = deadline_after(SETTLE_MS);
    sandbox->check_at = 0;
    if (is_growing && sandbox->is_busy && report.grace && excess > report.grace)
        sandbox_cut_off(sandbox, limits[limit].reason);
}

void sandbox_review_grant(Sandbox *sandbox)
{
    if (sandbox->facts.has_guest)
        return;

    Quotas quotas = tenants_quotas(sandbox->facts.owner->options.tenants, sandbox->facts.tenant);
    if (sandbox->runtime->check_grant(sandbox->facts.tenant, &quotas, 0, NULL))
        return;
    sandbox_enforce(sandbox, LIMIT_GRANT, (LimitReport){.is_chosen = true});
    sandbox_supervise_now(sandbox);
}

void sandboxes_review_grant(Sandboxes *sandboxes, const char *tenant)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant);

    for (guint i = 0; i < live->len; i++)
        sandbox_review_grant(live->pdata[i]);
}

LimitState sandbox_limit_state(Sandbox *sandbox, Limit limit)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return sandbox->enforcement.limits[limit];
}

static bool is_paused_for(const Sandbox *sandbox, Limit limit)
{
    return sandbox->row->saved && g_strcmp0(sandbox->row->reason, limits[limit].reason) == 0;
}

/* Whether LIMIT is why it is paused, or would pause it as soon as it ran. */
static bool is_held_by(Sandbox *sandbox, Limit limit)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return sandbox->enforcement.limits[limit].applies || is_paused_for(sandbox, limit);
}

void sandbox_describe_stop(const Sandbox *sandbox, SandboxRow *row)
{
    if (!sandbox_is_stopped(sandbox))
        return;
    g_free(row->reason);
    g_free(row->detail);
    row->reason = g_strdup(sandbox->enforcement.stopped_for);
    row->detail = g_strdup(stop_detail(sandbox));
}

static bool fail_stopped(const Sandbox *sandbox, GError **error)
{
    return fail(error, ERROR_HOST_DISK_FULL, "the sandbox is stopped (%s): %s",
                sandbox->enforcement.stopped_for, stop_detail(sandbox));
}

bool sandbox_check_not_cut_off(Sandbox *sandbox, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return !sandbox_is_stopped(sandbox) || !sandbox->enforcement.is_cut_off ||
           fail_stopped(sandbox, error);
}

bool sandbox_check_not_held(const Sandbox *sandbox, bool waits, GError **error)
{
    if (sandbox->is_busy)
        return true;
    if (sandbox_is_stopped(sandbox))
        return fail_stopped(sandbox, error);
    for (Limit limit = 0; waits && limit < LIMIT_BUDGET; limit++)
        if (is_paused_for(sandbox, limit))
            return fail(error, ERROR_CONFLICT,
                        "the sandbox was paused in the middle of the request (%s): %s",
                        limits[limit].reason, limits[limit].detail);
    return true;
}

void sandbox_set_over_budget(Sandbox *sandbox, bool is_over)
{
    sandbox_enforce(sandbox, LIMIT_BUDGET, (LimitReport){.is_chosen = is_over});
}

static bool check_services_and_shares(Sandboxes *sandboxes, const SandboxRow *row, bool is_new,
                                      int64_t memory, GError **error)
{
    return SERVICES_ALL(&sandboxes->services, admit, row, is_new, error) &&
           sandboxes_check_disk_share(sandboxes, row->tenant, error) &&
           sandboxes_check_memory_share(sandboxes, row->tenant, memory, error);
}

/* A sandbox may be paused unasked, so a tenant without room to store one gets no new ones. */
bool sandboxes_check_limits(Sandboxes *sandboxes, const SandboxRow *row, GError **error)
{
    return sandboxes_check_storage(sandboxes, row->tenant, error) &&
           check_services_and_shares(sandboxes, row, true, 0, error);
}

/* With room to grow by a quarter, so that it is not paused again at once. */
static int64_t memory_to_resume(Sandbox *sandbox)
{
    return sandbox->row->saved && is_held_by(sandbox, LIMIT_HOST_MEMORY)
               ? sandbox_limit_state(sandbox, LIMIT_HOST_MEMORY).size / 4 * 5
               : 0;
}

/* Past the storage quota, a sandbox may run until it grows. It keeps its baseline through a pause,
 * or it could grow a little between each two. */
bool sandbox_check_limits(Sandbox *sandbox, bool restores_memory, GError **error)
{
    bool outgrew_quota = is_held_by(sandbox, LIMIT_STORAGE);

    if ((outgrew_quota && !sandbox_check_storage_to_run(sandbox, error)) ||
        !check_services_and_shares(sandbox->facts.owner, sandbox->row, false,
                                   restores_memory ? memory_to_resume(sandbox) : 0, error) ||
        !admission_check_host(sandbox->facts.owner->admission, error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (limit != LIMIT_STORAGE || outgrew_quota)
            sandbox->enforcement.limits[limit] = (LimitState){0};
    return true;
}
