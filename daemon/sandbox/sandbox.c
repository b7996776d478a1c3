/* One sandbox: its operation lock, its row, its instance and its link. */
#include "daemon/sandbox/private.h"

Sandbox *sandbox_new(Sandboxes *owner, SandboxRow *row)
{
    Sandbox *sandbox = g_atomic_rc_box_new0(Sandbox);
    SandboxFacts *facts = &sandbox->facts;

    *facts = (SandboxFacts){owner, g_strdup(row->id), .tenant = g_strdup(row->tenant)};
    actor_complete(&facts->creator, row->key, row->task, row->step);
    if (!sandbox_row_is(row, STATE_ENDED)) {
        facts->template =
            templates_find_version(owner->options.templates, row->template, row->template_version);
        facts->budget = admission_budget(owner->admission, row->tenant);
    }
    sandbox->runtime = sandboxes_runtime(owner, row->runtime);
    facts->has_guest = !sandbox->runtime->limitations;
    sandbox->token = g_strdup(row->token);
    sandbox->created_at = row->created_at;
    sandbox->serves_worker = row->worker != NULL;
    sandbox->row = row;
    sandbox->last_used_at = now_ms();
    g_mutex_init(&sandbox->lock);
    g_cond_init(&sandbox->changed);
    services_open(&owner->services, sandbox, row, &sandbox->services);
    return sandbox;
}

static void sandbox_clear(void *argument)
{
    Sandbox *sandbox = argument;

    SERVICES_CALL(&sandbox->services, close);
    g_clear_pointer(&sandbox->facts.template, template_unref);
    g_mutex_clear(&sandbox->lock);
    g_cond_clear(&sandbox->changed);
    sandbox_row_free(sandbox->row);
    g_free(sandbox->facts.id);
    g_free(sandbox->facts.tenant);
    g_free(sandbox->token);
}

Sandbox *sandbox_ref(Sandbox *sandbox)
{
    return g_atomic_rc_box_acquire(sandbox);
}

void sandbox_unref(Sandbox *sandbox)
{
    g_atomic_rc_box_release_full(sandbox, sandbox_clear);
}

void sandbox_emit(const Sandbox *sandbox, const Actor *actor, const char *type,
                  json_object *details)
{
    Actor labelled = actor ? *actor : (Actor){0};

    actor_complete(&labelled, NULL, sandbox->facts.creator.task, sandbox->facts.creator.step);
    events_emit(sandbox->facts.owner->options.events,
                (Event){type, sandbox->facts.tenant, sandbox->facts.id, &labelled, details});
}

bool sandbox_check_has_guest(const Sandbox *sandbox, GError **error)
{
    return sandbox->facts.has_guest ||
           fail(error, ERROR_UNSUPPORTED, "%s", sandbox->runtime->limitations);
}

bool sandbox_fail_ended(const Sandbox *sandbox, GError **error)
{
    const SandboxRow *row = sandbox->row;
    bool expired =
        g_str_equal(row->reason, REASON_TIMEOUT) || g_str_equal(row->reason, REASON_CPU_TIME);

    return fail(error, expired ? ERROR_SANDBOX_EXPIRED : ERROR_SANDBOX_ENDED,
                "the sandbox has ended (%s): %s", row->reason, row->detail);
}

/* The supervisor passes over a sandbox that is being removed. */
static bool is_lock_free(const Sandbox *sandbox)
{
    return !sandbox->is_busy && (!sandbox->supervisor_waits || sandbox->removers);
}

OperationLock *operation_lock(Sandbox *sandbox, GError **error)
{
    g_autoptr(ShutdownGuard) guard = shutdown_guard_take(sandbox->facts.owner);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    while (!is_lock_free(sandbox))
        g_cond_wait(&sandbox->changed, &sandbox->lock);
    if (sandbox_row_is(sandbox->row, STATE_ENDED)) {
        sandbox_fail_ended(sandbox, error);
        return NULL;
    }
    sandbox->is_busy = true;
    g_steal_pointer(&guard);
    return sandbox;
}

void operation_unlock(OperationLock *operation)
{
    Sandbox *sandbox = operation;

    if (sandbox_guest(sandbox))
        guest_resume_calls(sandbox_guest(sandbox));
    g_mutex_lock(&sandbox->lock);
    sandbox->is_busy = false;
    g_cond_broadcast(&sandbox->changed);
    g_mutex_unlock(&sandbox->lock);
    shutdown_guard_release(sandbox->facts.owner);
}

SandboxRow *sandbox_next_row(const Sandbox *sandbox, const char *state)
{
    SandboxRow row = *sandbox->row;

    row.state = (char *)state;
    row.cpu_used_ms = sandbox_cpu_used(sandbox);
    row.alive_ms = row_alive_ms(&row, now_ms());
    row.running_since = 0;
    row.reason = row.detail = row.unsaved = NULL;
    row.machine = row.boot_id = row.saved = NULL;
    row.machine_cpu_ms = row.expires_at = row.paused_at = row.resumes_cold = 0;
    row.drained_ms = 0;
    return sandbox_row_copy(&row);
}

void row_set_running(SandboxRow *row, Instance *instance)
{
    row->machine = g_strdup(instance->id);
    row->machine_cpu_ms = instance_usage(instance, USAGE_CPU_MS);
    row->boot_id = g_strdup(instance->runtime->boot_id);
    row->running_since = now_ms();
    row->expires_at = row->running_since + row->timeout_ms;
}

/* Requests that wait for the session's next link fail. */
static void end_link_session(Sandbox *sandbox)
{
    if (sandbox->link_session)
        link_session_end(sandbox->link_session);
    g_clear_pointer(&sandbox->link_session, link_session_unref);
}

static void follow_link_session(Sandbox *sandbox)
{
    Guest *guest = sandbox_guest(sandbox);

    if (guest ? guest_session(guest) != sandbox->link_session
              : sandbox_row_is(sandbox->row, STATE_ENDED) || row_is_kept(sandbox->row))
        end_link_session(sandbox);
    if (guest && !sandbox->link_session)
        sandbox->link_session = link_session_ref(guest_session(guest));
}

/* Makes the lifetime and the CPU time hold while no hutchd runs. */
static void set_deadline(Instance *instance, const SandboxRow *row)
{
    int64_t cpu_limit_ms = MAX(1, row->machine_cpu_ms + row->cpu_time_ms - row->cpu_used_ms);

    if (instance->engine)
        instance->runtime->set_limits(instance, row);
    else
        instance->runtime->set_deadline(instance, row->expires_at,
                                        row->cpu_time_ms ? cpu_limit_ms : 0);
}

/* Needs the mutex. */
static void announce_change(Sandbox *sandbox)
{
    follow_link_session(sandbox);
    if (sandbox->instance)
        set_deadline(sandbox->instance, sandbox->row);
    sandbox->last_used_at = now_ms();
    sandbox->check_at = 0;
    g_cond_broadcast(&sandbox->changed);
}

void sandbox_install(Sandbox *sandbox, SandboxRow **row, Instance **instance)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    if (row) {
        sandbox_row_free(sandbox->row);
        sandbox->row = g_steal_pointer(row);
        sandbox->stored_bytes = 0;
    }
    if (instance) {
        Instance *old = sandbox->instance;

        sandbox->instance = *instance;
        *instance = old;
        sandbox->supervisor_waits = false;
        SERVICES_CALL(&sandbox->services, attached, sandbox_guest(sandbox));
        if (sandbox->instance && sandbox->instance->engine)
            SERVICES_CALL(&sandbox->services, engine_attached, sandbox->instance->engine);
    }
    announce_change(sandbox);
}

bool sandbox_commit(Sandbox *sandbox, SandboxRow **row, Instance **instance, GError **error)
{
    Sandboxes *owner = sandbox->facts.owner;
    bool pauses = (*row)->saved && !sandbox->row->saved;

    if (!store_put_sandboxes(owner->store, row, 1, error))
        return false;
    sandbox_install(sandbox, row, instance);
    sandboxes_update_state(owner, sandbox);
    if (pauses)
        sandboxes_note_saved(owner, sandbox->facts.tenant, sandbox->row->saved);
    return true;
}

bool sandbox_update(Sandbox *sandbox, SandboxRow **row, GError **error)
{
    return sandbox_commit(sandbox, row, NULL, error);
}

Guest *sandbox_swap_guest(Sandbox *sandbox, Guest *guest)
{
    Guest *old = sandbox->instance->guest;

    sandbox->instance->guest = guest;
    SERVICES_CALL(&sandbox->services, attached, guest);
    announce_change(sandbox);
    return old;
}

static void replace_guest(Sandbox *sandbox, Guest *guest)
{
    g_mutex_lock(&sandbox->lock);
    Guest *old = sandbox_swap_guest(sandbox, guest);
    g_mutex_unlock(&sandbox->lock);
    g_clear_pointer(&old, guest_hang_up);
}

bool sandbox_reconnect(Sandbox *sandbox, int64_t timeout_ms, GError **error)
{
    if (!sandbox_check_not_cut_off(sandbox, error))
        return false;
    replace_guest(sandbox, NULL);

    DialOptions options = {.session = sandbox->link_session,
                           .timeout_ms = timeout_ms,
                           .guest_timeout_ms = sandbox->facts.owner->options.guest_timeout_ms};
    Guest *guest = instance_dial(sandbox->instance, &options, error);
    if (guest)
        replace_guest(sandbox, guest);
    else
        end_link_session(sandbox);
    return guest != NULL;
}

Guest *sandbox_reach_guest(Sandbox *sandbox, int64_t timeout_ms)
{
    Guest *guest = sandbox_guest(sandbox);

    if ((!guest || guest_condition(guest) == GUEST_DISCONNECTED) &&
        !instance_has_exited(sandbox->instance))
        sandbox_reconnect(sandbox, timeout_ms, NULL);
    return sandbox_guest(sandbox);
}

static bool commit_timeout(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox->row);

    row->timeout_ms = timeout_ms;
    if (sandbox_row_is(row, STATE_RUNNING))
        row->expires_at = now_ms() + timeout_ms;
    else if (row->drained_ms)
        row->drained_ms = timeout_ms;
    if (!sandbox_update(sandbox, &row, error))
        return false;
    sandbox_emit(sandbox, actor, "sandbox.timeout_set", event_with(NULL, "timeout_ms", timeout_ms));
    return true;
}

bool sandbox_set_timeout(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error)
{
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);

    return operation && commit_timeout(sandbox, actor, timeout_ms, error);
}

bool sandbox_extend(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error)
{
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);

    return operation && (sandbox->row->saved || sandbox->row->expires_at >= now_ms() + timeout_ms ||
                         commit_timeout(sandbox, actor, timeout_ms, error));
}
