/* One isolate of a worker. A thread of its own copies its console to the log, and sees it to its
 * end. */
#include "daemon/service/network/policy.h"
#include "daemon/service/script/handler.h"
#include "daemon/worker/deploy.h"
#include "daemon/worker/private.h"

#include <poll.h>

enum {
    REVIEW_EVERY_MS = 250,
    END_CHECK_EVERY_MS = 5,
    LOAD_TIMEOUT_MS = 60 * 1000,
    BACKGROUND_TIMEOUT_MS = 30 * 1000,
    /* A sandbox's life is limited. This leaves half of it to the last request that it takes. */
    MAX_AGE_MS = MAX_TIMEOUT_MS / 2,
};

static void isolate_clear(void *argument)
{
    Isolate *isolate = argument;

    engine_unref(isolate->engine);
    sandbox_unref(isolate->sandbox);
    deployment_unref(isolate->deployment);
    worker_unref(isolate->worker);
}

Isolate *isolate_ref(Isolate *isolate)
{
    return g_atomic_rc_box_acquire(isolate);
}

void isolate_unref(Isolate *isolate)
{
    g_atomic_rc_box_release_full(isolate, isolate_clear);
}

void isolate_stop(Isolate *isolate)
{
    sandbox_remove(isolate->sandbox, NULL, true, NULL);
}

static GPtrArray *copy_isolates(Worker *worker)
{
    GPtrArray *copy = g_ptr_array_new_with_free_func((GDestroyNotify)isolate_unref);

    HOLD(worker);
    for (guint i = 0; i < worker->isolates->len; i++)
        g_ptr_array_add(copy, isolate_ref(worker->isolates->pdata[i]));
    return copy;
}

void worker_stop_isolates(Worker *worker)
{
    g_autoptr(GPtrArray) isolates = copy_isolates(worker);

    for (guint i = 0; i < isolates->len; i++)
        isolate_stop(isolates->pdata[i]);
}

/* A process that has died is left to the supervisor, which records why. */
static void *end_gently(void *argument)
{
    g_autoptr(Isolate) isolate = argument;

    handler_await_background(isolate->engine, deadline_after(BACKGROUND_TIMEOUT_MS));
    if (engine_fate(isolate->engine) == ENGINE_RUNNING)
        isolate_stop(isolate);
    return NULL;
}

void isolate_retire(Isolate *isolate)
{
    if (isolate->state >= ISOLATE_ENDING)
        return;
    isolate->state = isolate->calls > 0 ? ISOLATE_RETIRED : ISOLATE_ENDING;
    if (isolate->state == ISOLATE_ENDING)
        g_thread_unref(g_thread_new("worker-end", end_gently, isolate_ref(isolate)));
}

void isolate_admit(Isolate *isolate)
{
    Worker *worker = isolate->worker;

    isolate->used_at = deadline_after(0);
    if (isolate->deployment != worker->current)
        isolate_retire(isolate);
    else if (isolate->state == ISOLATE_LOADING)
        isolate->state = ISOLATE_READY;
}

static bool may_run(const Isolate *isolate)
{
    const Worker *worker = isolate->worker;

    return deployment_check_key(isolate->deployment, worker, NULL) &&
           workers_check_grant(worker->owner, worker->facts.tenant, NULL);
}

/* Retires it if it is idle or old, or the host is being drained. Returns false if its load is
 * overdue. */
static bool review(Isolate *isolate)
{
    bool is_draining = admission_is_closed(sandboxes_admission(isolate->worker->owner->sandboxes));
    int64_t now = deadline_after(0), age = now - isolate->created_at;

    HOLD(isolate->worker);
    bool is_idle =
        isolate->calls == 0 && now - isolate->used_at >= isolate->deployment->idle_timeout_ms;
    if (isolate->state == ISOLATE_READY && (is_idle || is_draining || age >= MAX_AGE_MS))
        isolate_retire(isolate);
    return isolate->state != ISOLATE_LOADING || age < LOAD_TIMEOUT_MS;
}

static void copy_entry(const LogEntry *entry, void *argument)
{
    const Isolate *isolate = argument;

    worker_log_add(isolate->worker->facts.log,
                   &(WorkerLogEntry){isolate->deployment->version->number,
                                     sandbox_facts(isolate->sandbox)->id, entry->level, entry->text,
                                     .guard = isolate->deployment->log_guard});
}

/* A drain gives a sandbox with a session some time, in which its calls can finish. */
static void watch_process(Isolate *isolate)
{
    g_autoptr(Session) session G_GNUC_UNUSED =
        session_begin_any(isolate->sandbox, &(Actor){0}, -1, NULL);
    g_autoptr(HandlerLog) console = handler_log_new(isolate->engine);
    struct pollfd output = {.fd = engine_output_fd(isolate->engine), .events = POLLIN};

    for (Deadline due = deadline_after(REVIEW_EVERY_MS);;) {
        if (poll(&output, 1, deadline_remaining(due)) > 0 &&
            !handler_log_read(console, copy_entry, isolate))
            return;
        if (deadline_remaining(due) > 0)
            continue;
        if (!review(isolate) || !may_run(isolate))
            isolate_stop(isolate);
        due = deadline_after(REVIEW_EVERY_MS);
    }
}

/* Only then has the tenant the room for another. Returns the sandbox's last row. */
static SandboxRow *await_end(Isolate *isolate)
{
    for (;; g_usleep(END_CHECK_EVERY_MS * 1000UL)) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(isolate->sandbox);

        if (sandbox_row_is(row, STATE_ENDED))
            return g_steal_pointer(&row);
    }
}

static void leave(Isolate *isolate)
{
    Worker *worker = isolate->worker;

    HOLD(worker);
    isolate->state = ISOLATE_ENDED;
    g_ptr_array_remove(worker->isolates, isolate);
    if (worker->current && worker->current->refusal && error_is_overload(worker->current->refusal))
        worker->current->retry_at = 0;
    g_cond_broadcast(&worker->changed);
    g_cond_broadcast(&worker->freed);
}

static void *watch(void *argument)
{
    g_autoptr(Isolate) isolate = argument;

    watch_process(isolate);

    g_autoptr(SandboxRow) row = await_end(isolate);
    if (g_strcmp0(row->reason, "removed") != 0)
        worker_report(isolate->worker, isolate->deployment, row->id, "the isolate ended (%s): %s",
                      row->reason, row->detail ?: "");
    leave(isolate);
    return NULL;
}

/* The labels tell its events, its usage and its versions of a workspace from those of others. */
static Actor actor_of(const Worker *worker, const Deployment *deployment)
{
    g_autofree char *task = g_strconcat("worker:", worker->facts.name, NULL);
    g_autofree char *step = g_strdup_printf("version:%ld", deployment->version->number);
    Actor actor = {0};

    actor_complete(&actor, deployment->key, task, step);
    return actor;
}

static Sandbox *create_sandbox(const Worker *worker, const Deployment *deployment, GError **error)
{
    g_auto(WorkerOptions) options = worker_options_parse(deployment->version->options);
    g_autoptr(Policy) network = policy_from_json(options.network, error);
    SandboxSpec spec = {
        .tenant = *worker->facts.tenant ? worker->facts.tenant : NULL,
        .actor = actor_of(worker, deployment),
        .template = "isolate",
        .resources.memory_mb = options.memory_mb,
        .timeout_ms = MAX_TIMEOUT_MS,
        .cpu_time_ms = options.cpu_time_ms,
        .env = options.env,
        .network = network,
        .secrets = options.secrets,
        .mounts = options.workspaces,
        .outbound = options.outbound,
        .worker = worker->facts.id,
    };
    bool existed;

    if (!network ||
        (worker->owner->is_closed && !fail(error, ERROR_HOST_FULL, "hutchd is stopping")))
        return NULL;
    return sandboxes_create(worker->owner->sandboxes, &spec, &existed, error);
}

static Isolate *add(Worker *worker, Deployment *deployment, const Session *session)
{
    Isolate *isolate = g_atomic_rc_box_new(Isolate);

    *isolate =
        (Isolate){worker_ref(worker), deployment_ref(deployment), sandbox_ref(session->sandbox),
                  engine_ref(session->engine), .created_at = deadline_after(0)};

    HOLD(worker);
    g_ptr_array_add(worker->isolates, isolate);
    g_thread_unref(g_thread_new("worker-isolate", watch, isolate_ref(isolate)));
    return isolate;
}

static void explain_load(const Isolate *isolate, Session *session, GError **error)
{
    if (deadline_remaining(isolate->created_at + LOAD_TIMEOUT_MS) > 0) {
        session_explain(session, error);
        return;
    }
    g_clear_error(error);
    fail(error, ERROR_INVALID, "the worker's module took more than %d seconds to load",
         LOAD_TIMEOUT_MS / 1000);
}

Isolate *isolate_start(Worker *worker, Deployment *deployment, Bundle *bundle, int cancel_fd,
                       GError **error)
{
    g_autoptr(Sandbox) sandbox = create_sandbox(worker, deployment, error);
    if (!sandbox)
        return NULL;

    g_autoptr(Session) session =
        session_begin_any(sandbox, &sandbox_facts(sandbox)->creator, cancel_fd, error);
    g_autoptr(Isolate) isolate = session ? add(worker, deployment, session) : NULL;
    if (isolate && handler_load(session, bundle, error))
        return g_steal_pointer(&isolate);
    if (isolate)
        explain_load(isolate, session, error);
    sandbox_remove(sandbox, NULL, true, NULL);
    return NULL;
}
