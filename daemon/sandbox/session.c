#include "daemon/service/session.h"

#include "daemon/sandbox/private.h"

#include <poll.h>

enum {
    CANCEL_CHECK_MS = 200
};

/* Whether it can be reached in a way that the session has not tried. */
static bool is_reachable(const Session *session)
{
    Instance *instance = session->sandbox->instance;

    if (instance && instance->engine)
        return !session->engine && !instance_has_exited(instance);
    return instance && instance->guest && instance->guest != session->caller.guest &&
           guest_condition(instance->guest) == GUEST_CONNECTED;
}

/*
 * Waits, with the mutex held, until no operation is under way and the sandbox is ended, paused
 * (unless THROUGH_PAUSE), or running with a link other than the session's own.
 */
static bool await_stable_state(Session *session, bool through_pause, GError **error)
{
    Sandbox *sandbox = session->sandbox;
    int64_t timeout_ms = sandbox->facts.owner->options.guest_timeout_ms;
    struct pollfd caller = {.fd = session->caller.cancel_fd, .events = POLLRDHUP};

    for (Deadline silent_at = deadline_after(timeout_ms);;) {
        bool running = sandbox_row_is(sandbox->row, STATE_RUNNING);
        bool reachable = is_reachable(session);

        if (sandbox_row_is(sandbox->row, STATE_ENDED))
            return sandbox_fail_ended(sandbox, error);
        if (!sandbox_check_not_held(sandbox, through_pause, error))
            return false;
        if (!sandbox->is_busy && (running ? reachable : !through_pause))
            return true;
        if (!sandbox->is_busy && row_is_kept(sandbox->row))
            return fail(error, ERROR_UNSAVED, "the sandbox is kept, paused, though %s: %s",
                        sandbox->row->detail, sandbox->row->unsaved);
        if (!running || reachable)
            silent_at = deadline_after(timeout_ms);
        else if (deadline_remaining(silent_at) == 0)
            return fail(error, ERROR_GUEST_SILENT, "the guest does not answer");
        if (poll(&caller, 1, 0) > 0)
            return fail_caller_gone(error);
        g_cond_wait_until(&sandbox->changed, &sandbox->lock,
                          deadline_after(CANCEL_CHECK_MS) * 1000);
    }
}

static bool fail_paused(const SandboxRow *row, GError **error)
{
    return fail(error, ERROR_SANDBOX_PAUSED, "the sandbox is paused%s%s", row->detail ? ": " : "",
                row->detail ?: "");
}

/* Only a deliberate resume may boot a sandbox afresh. */
static bool may_wake(const SandboxRow *row)
{
    return row->wake && !row->resumes_cold;
}

/* A brief lifetime would end in the middle of the request that woke the sandbox. */
static bool wake(Sandbox *sandbox, const Actor *actor, GError **error)
{
    int64_t timeout_ms = MAX(sandbox->row->timeout_ms, DEFAULT_TIMEOUT_MS);

    g_mutex_unlock(&sandbox->lock);
    bool resumed = sandbox_resume(sandbox, actor, timeout_ms, false, error);
    g_mutex_lock(&sandbox->lock);
    return resumed;
}

static bool enter(Session *session, GError **error)
{
    Sandbox *sandbox = session->sandbox;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    sandbox->sessions++;
    actor_complete(&session->actor, NULL, sandbox->row->task, sandbox->row->step);
    while (await_stable_state(session, false, error)) {
        if (sandbox_row_is(sandbox->row, STATE_RUNNING)) {
            if (sandbox->facts.has_guest)
                session->caller.guest = guest_ref(sandbox_guest(sandbox));
            else
                session->engine = engine_ref(sandbox->instance->engine);
            session->generation = sandbox->generation;
            session->user = g_strdup(sandbox->row->user);
            session->env = g_strdup(sandbox->row->env);
            return true;
        }
        if (!(may_wake(sandbox->row) ? wake(sandbox, &session->actor, error)
                                     : fail_paused(sandbox->row, error)))
            break;
    }
    return false;
}

Session *session_begin(Sandbox *sandbox, const Actor *actor, int cancel_fd, GError **error)
{
    return sandbox_check_has_guest(sandbox, error)
               ? session_begin_any(sandbox, actor, cancel_fd, error)
               : NULL;
}

Session *session_begin_any(Sandbox *sandbox, const Actor *actor, int cancel_fd, GError **error)
{
    g_autoptr(Session) session = g_new0(Session, 1);

    session->sandbox = sandbox_ref(sandbox);
    session->actor = *actor;
    session->charge.budget =
        admission_budget(sandbox->facts.owner->admission, sandbox->facts.tenant);
    session->caller = (Caller){NULL, cancel_fd, &session->charge};
    if (!enter(session, error))
        return NULL;
    services_begin_session(&sandbox->services, session, &session->services);
    return g_steal_pointer(&session);
}

void session_end(Session *session)
{
    Sandbox *sandbox = session->sandbox;

    SERVICES_CALL(&session->services, session_end);
    g_mutex_lock(&sandbox->lock);
    sandbox->sessions--;
    sandbox->last_used_at = now_ms();
    g_mutex_unlock(&sandbox->lock);

    charge_release(&session->charge);
    g_clear_pointer(&session->caller.guest, guest_unref);
    g_clear_pointer(&session->engine, engine_unref);
    sandbox_unref(sandbox);
    g_free(session->user);
    g_free(session->env);
    g_free(session);
}

bool session_emit(const Session *session, const char *type, json_object *details)
{
    sandbox_emit(session->sandbox, &session->actor, type, details);
    return true;
}

bool session_emit_file(const Session *session, const char *type, FileRef file, const char *to)
{
    return session_emit(session, type,
                        event_details("path", file.path, "to", to, "user", file.user, NULL));
}

static bool check_generation(const Session *session, GError **error)
{
    return session->generation == session->sandbox->generation ||
           fail(error, ERROR_GUEST_LOST, "the sandbox was rolled back or booted afresh");
}

/* Never ERROR_SANDBOX_PAUSED, which promises that the request had no effect. */
static bool check_not_paused(const Sandbox *sandbox, GError **error)
{
    return !sandbox->row->saved ||
           fail(error, ERROR_GUEST_LOST, "the sandbox was paused in the middle of the request");
}

void session_explain(Session *session, GError **error)
{
    Sandbox *sandbox = session->sandbox;
    GError *cause = NULL;

    if (!error_is(*error, ERROR_GUEST_LOST))
        return;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    if (await_stable_state(session, false, &cause) && check_generation(session, &cause))
        check_not_paused(sandbox, &cause);
    if (cause) {
        g_error_free(*error);
        *error = cause;
    }
}

bool session_renew(Session *session, GError **error)
{
    Sandbox *sandbox = session->sandbox;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    if (!await_stable_state(session, !session->ends_at_pause, error) ||
        !check_generation(session, error) || !check_not_paused(sandbox, error))
        return false;
    guest_unref(session->caller.guest);
    session->caller.guest = guest_ref(sandbox_guest(sandbox));
    return true;
}

Guest *session_ref_newest_guest(Session *session)
{
    Sandbox *sandbox = session->sandbox;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    Guest *guest = session->generation == sandbox->generation ? sandbox_guest(sandbox) : NULL;

    return guest_ref(guest ?: session->caller.guest);
}
