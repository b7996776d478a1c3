#include "daemon/worker/call.h"

#include "daemon/service/script/handler.h"
#include "daemon/worker/private.h"

enum {
    MAX_ATTEMPTS = 8
};

struct WorkerCall {
    Isolate *isolate;
    EngineRequest *request;
    bool has_died;
    _Atomic bool is_denied; /* the worker has become private */
    GList link;             /* in the worker's `calls`, if it has data */
};

/* The worker may have become private since the isolate was chosen. */
static bool register_anonymous(WorkerCall *call, GError **error)
{
    Worker *worker = call->isolate->worker;

    HOLD(worker);
    call->link.data = call;
    g_queue_push_tail_link(&worker->calls, &call->link);
    return !worker->current || worker->current->is_public || fail_private(error);
}

void worker_cancel_anonymous_calls(Worker *worker)
{
    for (const GList *link = worker->calls.head; link; link = link->next) {
        WorkerCall *call = link->data;

        call->is_denied = true;
        engine_request_cancel(call->request);
    }
}

/* An isolate may have died since its last call. Nothing has been sent to it, so another is tried.
 */
static WorkerCall *begin(Worker *worker, bool is_anonymous, int cancel_fd, GError **error)
{
    for (int attempt = 1;; attempt++) {
        Isolate *isolate = scaling_acquire(worker, is_anonymous, cancel_fd, error);
        if (!isolate)
            return NULL;

        g_autoptr(WorkerCall) call = g_memdup2(&(WorkerCall){.isolate = isolate}, sizeof *call);
        call->request = engine_request_begin(isolate->engine, ENGINE_FETCH, cancel_fd, error);
        if (call->request)
            return !is_anonymous || register_anonymous(call, error) ? g_steal_pointer(&call) : NULL;
        worker_call_explain(call, error);
        if (!call->has_died || attempt == MAX_ATTEMPTS)
            return NULL;
        g_clear_error(error);
    }
}

WorkerCall *worker_call_begin(Worker *worker, int cancel_fd, GError **error)
{
    return begin(worker, false, cancel_fd, error);
}

WorkerCall *worker_call_begin_anonymous(Worker *worker, int cancel_fd, GError **error)
{
    return begin(worker, true, cancel_fd, error);
}

void worker_call_end(WorkerCall *call)
{
    Worker *worker = call->isolate->worker;

    if (call->link.data) {
        HOLD(worker);
        g_queue_unlink(&worker->calls, &call->link);
    }
    g_clear_pointer(&call->request, engine_request_end);
    scaling_release(call->isolate, call->has_died);
    isolate_unref(call->isolate);
    g_free(call);
}

EngineRequest *worker_call_request(const WorkerCall *call)
{
    return call->request;
}

Sandbox *worker_call_sandbox(const WorkerCall *call)
{
    return call->isolate->sandbox;
}

void worker_call_note_reply(const WorkerCall *call, const HttpHead *reply)
{
    const Isolate *isolate = call->isolate;

    if (handler_was_cancelled(reply))
        worker_report(isolate->worker, isolate->deployment, sandbox_facts(isolate->sandbox)->id,
                      "a request was cancelled without a reply: its handler waited for a promise "
                      "that nothing could settle, or ended itself");
}

void worker_call_explain(WorkerCall *call, GError **error)
{
    static const struct {
        ErrorKind kind;
        const char *message;
    } fates[] = {
        [ENGINE_OUT_OF_CPU_TIME] = {ERROR_TIMED_OUT, "the worker ran out of CPU time"},
        [ENGINE_OUT_OF_MEMORY] = {ERROR_GUEST_FULL, "the worker ran out of memory"},
        [ENGINE_TIMED_OUT] = {ERROR_TIMED_OUT, "the worker timed out"},
        [ENGINE_CRASHED] = {ERROR_GUEST_LOST, "the worker's isolate crashed"},
        [ENGINE_KILLED] = {ERROR_GUEST_LOST, "the worker's isolate was ended"},
    };
    EngineFate fate = engine_fate(call->isolate->engine);

    call->has_died = fate != ENGINE_RUNNING;
    if (!call->has_died && !call->is_denied)
        return;
    g_clear_error(error);
    if (call->is_denied)
        fail_private(error);
    else
        fail(error, fates[fate].kind, "%s", fates[fate].message);
}
