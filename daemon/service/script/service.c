#include "daemon/service/script/service.h"

#include "daemon/service/environment.h"
#include "daemon/service/script/script.h"

#include <poll.h>

enum {
    HANG_UP_CHECK_MS = 200
};

typedef struct {
    Modules *modules;
    bool is_worker; /* then its log is the only reader of the engine's output */
    GMutex lock;
    GCond turn_ended;
    bool is_busy;
} Isolate;

static void *open_sandbox(void *context G_GNUC_UNUSED, Sandbox *sandbox, const SandboxRow *row)
{
    Isolate *isolate = sandbox_facts(sandbox)->has_guest ? NULL : g_new0(Isolate, 1);

    if (isolate) {
        isolate->modules = modules_new();
        isolate->is_worker = row->worker != NULL;
        g_mutex_init(&isolate->lock);
        g_cond_init(&isolate->turn_ended);
    }
    return isolate;
}

static void close_sandbox(void *state)
{
    Isolate *isolate = state;

    modules_unref(isolate->modules);
    g_mutex_clear(&isolate->lock);
    g_cond_clear(&isolate->turn_ended);
    g_free(isolate);
}

static void engine_attached(void *state, Engine *engine)
{
    modules_serve(((Isolate *)state)->modules, engine);
}

static const Service service = {
    .serves_engines = true,
    .open = open_sandbox,
    .close = close_sandbox,
    .engine_attached = engine_attached,
};

void script_service_add(Sandboxes *sandboxes)
{
    sandboxes_add_service(sandboxes, &service, sandboxes);
}

static Isolate *isolate_of(const Session *session)
{
    return sandbox_state(session->sandbox, &service);
}

Modules *session_modules(const Session *session)
{
    return isolate_of(session)->modules;
}

/* Returns 1 once it has the turn, 0 at the deadline, or -1. */
static int take_turn(const Session *session, Deadline deadline, GError **error)
{
    Isolate *isolate = isolate_of(session);
    struct pollfd caller = {.fd = session->caller.cancel_fd, .events = POLLRDHUP};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&isolate->lock);

    while (isolate->is_busy) {
        if (deadline_remaining(deadline) == 0)
            return 0;
        if (poll(&caller, 1, 0) > 0) {
            fail_caller_gone(error);
            return -1;
        }
        g_cond_wait_until(&isolate->turn_ended, &isolate->lock,
                          MIN(deadline, deadline_after(HANG_UP_CHECK_MS)) * 1000);
    }
    isolate->is_busy = true;
    return 1;
}

static void give_up_turn(const Session *session)
{
    Isolate *isolate = isolate_of(session);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&isolate->lock);

    isolate->is_busy = false;
    g_cond_signal(&isolate->turn_ended);
}

bool turn_begin(Turn *turn, const ControlMessage *control, json_object *own_env, int64_t timeout_ms,
                GError **error)
{
    Session *session = turn->session;

    if (isolate_of(session)->is_worker)
        return fail(error, ERROR_UNSUPPORTED,
                    "this isolate serves a worker: `hutch create -t isolate` makes one for code");

    int taken = take_turn(session, timeout_ms ? deadline_after(timeout_ms) : DEADLINE_NEVER, error);
    if (taken == 0)
        turn->timeout = event_details("type", "end", "outcome", "timeout", NULL);
    if (taken <= 0)
        return taken == 0;
    json_object_object_add(control->message, "env", environment_merge(session->env, NULL));
    json_object_object_add(control->message, "own_env", environment_merge("{}", own_env));
    turn->exchange =
        exchange_begin(session->engine, control, timeout_ms, session->caller.cancel_fd, error);
    if (turn->exchange)
        return true;
    give_up_turn(session);
    session_explain(session, error);
    return false;
}

void turn_end(Turn *turn)
{
    json_object_put(g_steal_pointer(&turn->timeout));
    if (!turn->exchange)
        return;
    exchange_end(g_steal_pointer(&turn->exchange));
    give_up_turn(turn->session);
}

int turn_await(Turn *turn, Deadline deadline, GError **error)
{
    int ready = turn->exchange ? exchange_await(turn->exchange, deadline, error) : 1;

    if (ready < 0)
        session_explain(turn->session, error);
    return ready;
}

json_object *turn_next(Turn *turn, GError **error)
{
    if (!turn->exchange)
        return turn->timeout;
    return turn_await(turn, DEADLINE_NEVER, error) > 0 ? exchange_next(turn->exchange, error)
                                                       : NULL;
}
