/*
 * Which isolate takes a call, and when another is started.
 *
 * An isolate has one thread, so a call that joins one that is computing waits for it, and dies with
 * it if that is a loop. A call therefore joins only an isolate that is waiting. It takes the
 * oldest, so that the others fall idle and end. A call that has found none for a while starts
 * another.
 */
#include "daemon/worker/private.h"

#include <poll.h>

enum {
    MAX_CALLS_PER_ISOLATE = 64,
    /* For this long after its last call, an isolate is only tidying up if it computes. */
    SETTLE_MS = 10,
    START_AFTER_MS = 20,
    LONGEST_CHECK_MS = 50,
    WAIT_TIMEOUT_MS = 30 * 1000,
    /* Each start that fails is an event, and anyone may call a public worker. */
    RETRY_MS = 1000,
    CAUTION_MS = 10 * 1000,
    MAX_EVICTIONS = 4,
    EVICTION_TIMEOUT_MS = 2000,
};

/* Making room */

static Isolate *longest_idle(Workers *workers, const char *tenant)
{
    g_autoptr(GPtrArray) list = workers_list(workers, tenant);
    g_autoptr(GPtrArray) best = g_ptr_array_new_with_free_func((GDestroyNotify)isolate_unref);
    int64_t best_used_at = INT64_MAX;

    for (guint i = 0; i < list->len; i++) {
        Worker *worker = list->pdata[i];

        HOLD(worker);
        for (guint j = 0; j < worker->isolates->len; j++) {
            Isolate *isolate = worker->isolates->pdata[j];

            if (isolate->calls == 0 && isolate->state != ISOLATE_LOADING &&
                isolate->used_at < best_used_at) {
                g_ptr_array_add(best, isolate_ref(isolate));
                best_used_at = isolate->used_at;
            }
        }
    }
    return best->len > 0 ? g_ptr_array_steal_index(best, best->len - 1) : NULL;
}

static bool evict(Workers *workers, const char *tenant)
{
    g_autoptr(Isolate) isolate = longest_idle(workers, tenant);
    int64_t until = deadline_after(EVICTION_TIMEOUT_MS) * 1000;

    if (!isolate)
        return false;

    Worker *worker = isolate->worker;
    HOLD(worker);
    isolate_retire(isolate);
    while (isolate->state != ISOLATE_ENDED)
        if (!g_cond_wait_until(&worker->changed, &worker->lock, until))
            return false;
    return true;
}

Isolate *scaling_start(Worker *worker, Deployment *deployment, Bundle *bundle, int cancel_fd,
                       GError **error)
{
    for (int evictions = 0;; evictions++) {
        Isolate *isolate = isolate_start(worker, deployment, bundle, cancel_fd, error);
        bool lacks_room = error_is(*error, ERROR_QUOTA_IN_USE) || error_is(*error, ERROR_HOST_FULL);

        if (!lacks_room || evictions == MAX_EVICTIONS ||
            !evict(worker->owner, worker->facts.tenant))
            return isolate;
        g_clear_error(error);
    }
}

/* The rest needs the worker's lock, up to scaling_acquire(). */

/* However many calls are waiting, the kernel is asked once in a millisecond. */
static bool is_computing(Isolate *isolate, int64_t now)
{
    if (isolate->computing_at != now && engine_is_computing(isolate->engine))
        isolate->computing_at = now;
    return isolate->computing_at == now;
}

static bool can_take_call(Isolate *isolate, int64_t now)
{
    if (isolate->state != ISOLATE_READY || isolate->calls >= MAX_CALLS_PER_ISOLATE)
        return false;
    return (isolate->calls == 0 && now - isolate->used_at <= SETTLE_MS) ||
           !is_computing(isolate, now);
}

static Isolate *choose(const Worker *worker)
{
    int64_t now = deadline_after(0);

    for (guint i = 0; i < worker->isolates->len; i++)
        if (can_take_call(worker->isolates->pdata[i], now))
            return worker->isolates->pdata[i];
    return NULL;
}

typedef struct {
    unsigned usable;
    unsigned alive; /* with those that are starting or ending */
} Census;

static Census count_isolates(const Worker *worker, const Deployment *deployment)
{
    Census census = {.alive = deployment->starting};

    for (guint i = 0; i < worker->isolates->len; i++) {
        const Isolate *isolate = worker->isolates->pdata[i];

        census.usable += isolate->state == ISOLATE_READY;
        census.alive += isolate->deployment == deployment && isolate->state != ISOLATE_LOADING;
    }
    return census;
}

/* SINCE is when the call began to wait. */
static bool may_start(const Worker *worker, const Deployment *deployment, int64_t since)
{
    Census census = count_isolates(worker, deployment);
    int64_t now = deadline_after(0);
    bool was_refused = deployment->refused_at && now - deployment->refused_at < CAUTION_MS;

    if (census.alive >= deployment->max_isolates || now < deployment->retry_at)
        return false;
    if (deployment->starting > 0)
        return deployment->is_fresh && !was_refused;
    return census.usable == 0 || now - MAX(since, deployment->started_at) >= START_AFTER_MS;
}

/* A caller that hangs up does not cancel it, since others may be waiting for the same start. */
static Isolate *start_stored(Worker *worker, Deployment *deployment, GError **error)
{
    const WorkerVersionRow *version = deployment->version;
    g_auto(Charge) charge = {0};

    if (!workers_charge_bundle(worker->owner, worker->facts.tenant, version->size_bytes, &charge,
                               error))
        return NULL;

    g_autoptr(Bundle) bundle = store_worker_bundle(worker->owner->store, version->id, error);
    return bundle ? scaling_start(worker, deployment, bundle, -1, error) : NULL;
}

static Isolate *start_unlocked(Worker *worker, Deployment *deployment, GError **error)
{
    g_mutex_unlock(&worker->lock);

    Isolate *isolate = start_stored(worker, deployment, error);
    if (!isolate)
        worker_report(worker, deployment, NULL, "an isolate could not start: %s",
                      (*error)->message);
    g_mutex_lock(&worker->lock);
    return isolate;
}

static void start(Worker *worker, Deployment *deployment)
{
    GError *refusal = NULL;

    deployment->starting++;
    g_autoptr(Isolate) isolate = start_unlocked(worker, deployment, &refusal);
    deployment->starting--;
    deployment->started_at = deadline_after(0);
    g_clear_error(&deployment->refusal);
    deployment->refusal = refusal;
    deployment->retry_at = refusal ? deadline_after(RETRY_MS) : 0;
    if (isolate)
        isolate_admit(isolate);
    else
        deployment->refused_at = deployment->started_at;
    g_cond_broadcast(&worker->freed);
}

/* After a start has failed, a call waits only if an isolate may yet take it or make room for it. */
static bool check_prospects(const Worker *worker, const Deployment *deployment, GError **error)
{
    const GError *refusal = deployment->refusal;

    if (!refusal || deployment->starting > 0 || count_isolates(worker, deployment).usable > 0)
        return true;
    if (admission_is_closed(sandboxes_admission(worker->owner->sandboxes)))
        return fail(error, ERROR_HOST_FULL, "the host is being drained");
    if (error_is_overload(refusal))
        return worker->isolates->len > 0 ||
               fail(error, refusal->code, "there is no room for another of the worker's isolates");
    return fail(error, ERROR_GUEST_FAILED, "the worker could not start, and its log says why");
}

static bool check_caller(const Worker *worker, const Deployment *deployment, bool is_anonymous,
                         GError **error)
{
    return (!is_anonymous || deployment->is_public || fail_private(error)) &&
           deployment_check_key(deployment, worker, error);
}

/* Nothing says when an isolate stops computing, so this looks again soon, and then ever less often.
 */
static bool await_change(Worker *worker, int64_t since, int cancel_fd, GError **error)
{
    int64_t waited_ms = deadline_after(0) - since;
    int64_t pause_us = CLAMP(waited_ms * 1000 / 4, 250, LONGEST_CHECK_MS * 1000L);

    if (waited_ms >= WAIT_TIMEOUT_MS)
        return fail(error, ERROR_GUEST_BUSY, "all of the worker's isolates are busy");
    if (poll(&(struct pollfd){.fd = cancel_fd, .events = POLLRDHUP}, 1, 0) > 0)
        return fail_caller_gone(error);
    worker->waiting++;
    g_cond_wait_until(&worker->freed, &worker->lock, g_get_monotonic_time() + pause_us);
    worker->waiting--;
    return true;
}

static Isolate *take(Isolate *isolate)
{
    isolate->calls++;
    if (isolate->deployment->is_fresh)
        isolate_retire(isolate);
    return isolate_ref(isolate);
}

Isolate *scaling_acquire(Worker *worker, bool is_anonymous, int cancel_fd, GError **error)
{
    int64_t since = deadline_after(0);

    HOLD(worker);
    for (;;) {
        g_autoptr(Deployment) deployment = worker_deployment_locked(worker, error);
        if (!deployment || !check_caller(worker, deployment, is_anonymous, error))
            return NULL;

        Isolate *isolate = choose(worker);
        if (isolate)
            return take(isolate);
        if (deadline_remaining(since + WAIT_TIMEOUT_MS) > 0 && may_start(worker, deployment, since))
            start(worker, deployment);
        else if (!check_prospects(worker, deployment, error) ||
                 !await_change(worker, since, cancel_fd, error))
            return NULL;
    }
}

void scaling_release(Isolate *isolate, bool has_died)
{
    Worker *worker = isolate->worker;

    HOLD(worker);
    isolate->calls--;
    isolate->used_at = deadline_after(0);
    if (has_died || isolate->state == ISOLATE_RETIRED)
        isolate_retire(isolate);
    if (worker->waiting > 0)
        g_cond_signal(&worker->freed);
}
