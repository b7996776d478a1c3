#include "daemon/worker/deploy.h"

#include "common/ids.h"
#include "common/timestamp.h"
#include "daemon/worker/access.h"
#include "daemon/worker/private.h"

enum {
    MAX_VERSIONS = 10
};

#define CHANGE_SCOPE(worker) \
    g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&(worker)->changing)

/* DEPLOYMENT may be NULL. */
static void emit(const Worker *worker, const Actor *actor, const char *type,
                 const Deployment *deployment)
{
    json_object *details = event_details("name", worker->facts.name, NULL);

    if (deployment) {
        message_set_int(details, "version", deployment->version->number);
        message_set_bool(details, "public", deployment->is_public);
    }
    message_set_string(details, "worker", worker->facts.id);
    events_emit(sandboxes_options(worker->owner->sandboxes)->events,
                (Event){type, worker->facts.tenant, NULL, actor, details});
}

/* ISOLATE has loaded the new deployment. Without one, the worker has none any more. */
static void switch_to(Worker *worker, Isolate *isolate)
{
    HOLD(worker);
    g_clear_pointer(&worker->current, deployment_unref);
    for (guint i = 0; i < worker->isolates->len; i++)
        if (((Isolate *)worker->isolates->pdata[i])->state == ISOLATE_READY)
            isolate_retire(worker->isolates->pdata[i]);
    g_cond_broadcast(&worker->freed);
    if (!isolate)
        return;

    Deployment *next = worker->current = deployment_ref(isolate->deployment);
    if (!worker_version(worker, next->version->number))
        g_ptr_array_add(worker->versions, worker_version_row_copy(next->version));
    if (!next->is_public)
        worker_cancel_anonymous_calls(worker);
    isolate_admit(isolate);
}

static bool store_deployment(const Worker *worker, const Deployment *next, Bundle *bundle,
                             GError **error)
{
    const WorkerFacts *facts = &worker->facts;
    Store *store = worker->owner->store;
    WorkerRow row = {facts->id,         facts->tenant,         facts->name,
                     worker->secret,    next->version->number, next->key,
                     facts->created_at, next->deployed_at};

    return worker_version(worker, row.version)
               ? store_put_worker(store, &row, error)
               : store_put_worker_version(store, &row, next->version, bundle, error);
}

static bool put_in_place(Worker *worker, const WorkerVersionRow *version, Bundle *bundle,
                         const Deployer *deployer, GError **error)
{
    g_autoptr(Deployment) next = deployment_new(version, deployer->actor.key, now_ms());
    g_autoptr(Isolate) isolate = scaling_start(worker, next, bundle, deployer->cancel_fd, error);

    if (isolate && store_deployment(worker, next, bundle, error)) {
        switch_to(worker, isolate);
        return true;
    }
    if (isolate)
        isolate_stop(isolate);
    worker_report(worker, next, NULL, "this version was not deployed: %s", (*error)->message);
    return false;
}

/* The one that a rollback would go to is kept, however old it is. */
static void prune(Worker *worker)
{
    while (worker->versions->len > MAX_VERSIONS) {
        const WorkerVersionRow *oldest = worker->versions->pdata[0];
        guint index = oldest->number == worker->current->version->previous;
        const WorkerVersionRow *version = worker->versions->pdata[index];

        if (!store_delete_worker_version(worker->owner->store, version->id, NULL))
            return;

        HOLD(worker);
        g_ptr_array_remove_index(worker->versions, index);
    }
}

static bool check_room(const Worker *worker, int64_t bytes, GError **error)
{
    g_autoptr(GError) why = NULL;

    if (bytes <= sandboxes_room_left(worker->owner->sandboxes, worker->facts.tenant, NULL, &why))
        return true;
    g_propagate_error(error, g_steal_pointer(&why));
    return false;
}

static int64_t newest_number(const Worker *worker)
{
    guint count = worker->versions->len;

    return count ? ((const WorkerVersionRow *)worker->versions->pdata[count - 1])->number : 0;
}

static bool add_version(Worker *worker, Bundle *bundle, const char *options,
                        const Deployer *deployer, GError **error)
{
    g_autofree char *id = id_new();
    WorkerVersionRow version = {
        .id = id,
        .worker = worker->facts.id,
        .number = newest_number(worker) + 1,
        .previous = worker->current ? worker->current->version->number : 0,
        .key = (char *)deployer->actor.key,
        .options = (char *)options,
        .size_bytes = g_bytes_get_size(bundle) + strlen(options),
        .created_at = now_ms(),
    };

    if ((worker->current && !worker_check_caller(worker, version.key, error)) ||
        !check_room(worker, version.size_bytes, error) ||
        !put_in_place(worker, &version, bundle, deployer, error))
        return false;
    prune(worker);
    emit(worker, &deployer->actor, "worker.deployed", worker->current);
    return true;
}

bool workers_check_grant(Workers *workers, const char *tenant, GError **error)
{
    Quotas quotas = tenants_quotas(workers->tenants, tenant);

    for (Runtime *const *each = sandboxes_options(workers->sandboxes)->runtimes; *each; each++)
        if ((*each)->check_grant && !(*each)->check_grant(tenant, &quotas, 0, error))
            return false;
    return true;
}

Worker *workers_deploy(Workers *workers, const char *tenant, const char *name, Bundle *bundle,
                       const char *options, const Deployer *deployer, GError **error)
{
    g_auto(Charge) charge = {0};

    if (!workers_charge_bundle(workers, tenant, g_bytes_get_size(bundle), &charge, error) ||
        !id_check_name("worker", name, error))
        return NULL;
    for (;;) {
        g_autoptr(Worker) worker = workers_claim(workers, tenant, name, error);
        if (!worker)
            return NULL;

        CHANGE_SCOPE(worker);
        if (worker->is_removed)
            continue;
        if (add_version(worker, bundle, options, deployer, error))
            return worker_ref(worker);
        if (!worker->current)
            workers_forget(worker);
        return NULL;
    }
}

static const WorkerVersionRow *find_target(const Worker *worker, int64_t number, GError **error)
{
    const WorkerVersionRow *current = worker->current->version;
    const WorkerVersionRow *target = worker_version(worker, number ?: current->previous);

    if (!target && !number && !current->previous)
        fail(error, ERROR_CONFLICT, "version %ld is the worker's first, so none came before it",
             current->number);
    else if (!target)
        fail(error, ERROR_NOT_FOUND,
             "the worker keeps no version %ld: `hutch worker versions` lists the last %d",
             number ?: current->previous, MAX_VERSIONS);
    return target;
}

bool worker_roll_back(Worker *worker, int64_t number, const Deployer *deployer, GError **error)
{
    const WorkerVersionRow *target;

    CHANGE_SCOPE(worker);
    if (!worker_check_caller(worker, deployer->actor.key, error) ||
        !(target = find_target(worker, number, error)))
        return false;

    g_auto(Charge) charge = {0};
    if (!workers_charge_bundle(worker->owner, worker->facts.tenant, target->size_bytes, &charge,
                               error))
        return false;

    g_autoptr(Bundle) bundle = store_worker_bundle(worker->owner->store, target->id, error);
    if (!bundle || !put_in_place(worker, target, bundle, deployer, error))
        return false;
    emit(worker, &deployer->actor, "worker.rolled_back", worker->current);
    return true;
}

bool worker_remove(Worker *worker, const Actor *actor, GError **error)
{
    CHANGE_SCOPE(worker);
    if (!worker_check_caller(worker, actor->key, error) ||
        !store_delete_worker(worker->owner->store, worker->facts.id, error))
        return false;
    switch_to(worker, NULL);
    worker_stop_isolates(worker);
    workers_forget(worker);
    emit(worker, actor, "worker.removed", NULL);
    return true;
}
