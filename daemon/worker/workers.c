/* The registry of workers, which is all in memory. */
#include "common/files.h"
#include "common/ids.h"
#include "common/timestamp.h"
#include "daemon/worker/private.h"

enum {
    MAX_WORKERS_PER_TENANT = 256,
    TOKEN_PREFIX_LENGTH = 8,
    /* Storing or loading a bundle copies it a few times. */
    BUNDLE_COPIES = 4,
};

static void worker_clear(void *argument)
{
    Worker *worker = argument;

    g_free(worker->facts.id);
    g_free(worker->facts.tenant);
    g_free(worker->facts.name);
    worker_log_free(worker->facts.log);
    g_free(worker->secret);
    g_free(worker->token_prefix);
    g_clear_pointer(&worker->current, deployment_unref);
    g_ptr_array_unref(worker->versions);
    g_ptr_array_unref(worker->isolates);
    g_mutex_clear(&worker->changing);
    g_mutex_clear(&worker->lock);
    g_cond_clear(&worker->changed);
    g_cond_clear(&worker->freed);
}

Worker *worker_ref(Worker *worker)
{
    return g_atomic_rc_box_acquire(worker);
}

void worker_unref(Worker *worker)
{
    g_atomic_rc_box_release_full(worker, worker_clear);
}

const WorkerFacts *worker_facts(const Worker *worker)
{
    return &worker->facts;
}

static char *whole_name(const char *tenant, const char *name)
{
    return g_strconcat(tenant, "/", name, NULL);
}

/* Needs the lock, and takes VERSIONS. The registry owns the result. */
static Worker *add(Workers *workers, const WorkerRow *row, GPtrArray *versions)
{
    Worker *worker = g_atomic_rc_box_new0(Worker);

    worker->facts = (WorkerFacts){g_strdup(row->id), g_strdup(row->tenant), g_strdup(row->name),
                                  row->created_at, worker_log_new(workers->log_directory, row->id)};
    worker->owner = workers;
    worker->secret = g_strdup(row->secret);
    worker->token_prefix = g_compute_checksum_for_string(G_CHECKSUM_SHA256, row->secret, -1);
    worker->token_prefix[TOKEN_PREFIX_LENGTH] = '\0';
    worker->versions = versions;
    worker->isolates = g_ptr_array_new();
    g_hash_table_insert(workers->by_id, worker->facts.id, worker);
    g_hash_table_insert(workers->by_name, whole_name(row->tenant, row->name), worker);
    return worker;
}

static bool is_deployed(Worker *worker)
{
    HOLD(worker);
    return worker->current != NULL;
}

static Worker *look_up(Workers *workers, GHashTable *table, const char *key, const char *reference,
                       GError **error)
{
    HOLD(workers);
    Worker *worker = g_hash_table_lookup(table, key);

    if (worker && is_deployed(worker))
        return worker_ref(worker);
    fail(error, ERROR_NOT_FOUND, "there is no worker '%.80s': `hutch worker ls` lists them",
         reference);
    return NULL;
}

Worker *workers_find(Workers *workers, const char *tenant, const char *name, GError **error)
{
    g_autofree char *key = whole_name(tenant, name);

    return look_up(workers, workers->by_name, key, name, error);
}

Worker *workers_get(Workers *workers, const char *id, GError **error)
{
    return look_up(workers, workers->by_id, id, id, error);
}

/* Needs the lock. The array includes those that are not deployed yet. */
static GPtrArray *list_all(const Workers *workers, const char *scope)
{
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)worker_unref);
    GHashTableIter next;

    g_hash_table_iter_init(&next, workers->by_id);
    for (void *worker; g_hash_table_iter_next(&next, NULL, &worker);)
        if (!scope || g_str_equal(worker_facts(worker)->tenant, scope))
            g_ptr_array_add(list, worker_ref(worker));
    return list;
}

static int compare_ages(const void *first, const void *second)
{
    const WorkerFacts *a = &(*(Worker *const *)first)->facts;
    const WorkerFacts *b = &(*(Worker *const *)second)->facts;

    return (a->created_at > b->created_at) - (a->created_at < b->created_at);
}

GPtrArray *workers_list(Workers *workers, const char *scope)
{
    HOLD(workers);
    GPtrArray *list = list_all(workers, scope);

    for (guint i = list->len; i-- > 0;)
        if (!is_deployed(list->pdata[i]))
            g_ptr_array_remove_index_fast(list, i);
    g_ptr_array_sort(list, compare_ages);
    return list;
}

Worker *workers_claim(Workers *workers, const char *tenant, const char *name, GError **error)
{
    g_autofree char *key = whole_name(tenant, name), *id = id_new(), *secret = id_new();
    WorkerRow row = {id, (char *)tenant, (char *)name, secret, .created_at = now_ms()};

    HOLD(workers);
    Worker *worker = g_hash_table_lookup(workers->by_name, key);
    if (worker)
        return worker_ref(worker);

    g_autoptr(GPtrArray) others = list_all(workers, tenant);
    if (*tenant && others->len >= MAX_WORKERS_PER_TENANT) {
        fail(error, ERROR_QUOTA, "the tenant has %d workers, which is the limit: remove one first",
             MAX_WORKERS_PER_TENANT);
        return NULL;
    }
    return worker_ref(add(workers, &row,
                          g_ptr_array_new_with_free_func((GDestroyNotify)worker_version_row_free)));
}

void workers_forget(Worker *worker)
{
    Workers *workers = worker->owner;
    g_autofree char *key = whole_name(worker->facts.tenant, worker->facts.name);

    worker->is_removed = true;
    worker_log_remove(worker->facts.log);

    HOLD(workers);
    g_hash_table_remove(workers->by_name, key);
    g_hash_table_remove(workers->by_id, worker->facts.id);
}

bool workers_charge_bundle(Workers *workers, const char *tenant, int64_t bytes, Charge *charge,
                           GError **error)
{
    *charge = (Charge){.budget = admission_budget(sandboxes_admission(workers->sandboxes), tenant)};

    /* Visitors cause these, so half of the budget is left to the tenant's own requests. */
    return (charge_add(charge, BUNDLE_COPIES * bytes, NULL) &&
            charge->budget->spent <= BUDGET_BYTES / 2) ||
           fail(error, ERROR_RATE_LIMITED,
                "too much of the tenant's code is being loaded at once: try again in a moment");
}

static bool load(Workers *workers, const WorkerRow *row, GError **error)
{
    GPtrArray *versions = store_worker_versions(workers->store, row->id, error);
    if (!versions)
        return false;

    Worker *worker = add(workers, row, versions);
    const WorkerVersionRow *version = worker_version(worker, row->version);
    if (!version)
        return fail(error, ERROR_DAMAGED, "the database lacks version %ld of the worker %s",
                    row->version, row->id);
    worker->current = deployment_new(version, row->key, row->deployed_at);
    return true;
}

static void sweep_logs(const Workers *workers)
{
    g_auto(GStrv) names = files_list(workers->log_directory);

    for (char **name = names; *name; name++) {
        g_autofree char *id = g_strndup(*name, ID_LENGTH);
        g_autofree char *path = files_path(workers->log_directory, "%s", *name);

        if (!g_hash_table_contains(workers->by_id, id))
            files_remove(path);
    }
}

static void remove_isolates(Sandboxes *sandboxes)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, NULL);

    for (guint i = 0; i < live->len; i++) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(live->pdata[i]);

        if (row->worker)
            sandbox_remove(live->pdata[i], NULL, true, NULL);
    }
}

static bool start(void *workers, Sandboxes *sandboxes, GError **error G_GNUC_UNUSED)
{
    remove_isolates(sandboxes);
    sweep_logs(workers);
    return true;
}

void workers_close(Workers *workers)
{
    workers->is_closed = true;
    remove_isolates(workers->sandboxes);
}

static int64_t stored_bytes(void *workers, const char *tenant)
{
    g_autoptr(GPtrArray) list = workers_list(workers, tenant);
    int64_t bytes = 0;

    for (guint i = 0; i < list->len; i++) {
        Worker *worker = list->pdata[i];

        HOLD(worker);
        for (guint j = 0; j < worker->versions->len; j++)
            bytes += ((const WorkerVersionRow *)worker->versions->pdata[j])->size_bytes;
    }
    return bytes;
}

static const Service service = {.start = start, .stored_bytes = stored_bytes};

bool worker_service_add(Sandboxes *sandboxes, const char *state_dir, GError **error)
{
    const SandboxesOptions *options = sandboxes_options(sandboxes);
    Workers *workers = g_new(Workers, 1);

    *workers = (Workers){
        .sandboxes = sandboxes,
        .store = options->store,
        .tenants = options->tenants,
        .log_directory = worker_logs_directory(state_dir),
        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)worker_unref),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    sandboxes_add_service(sandboxes, &service, workers);

    g_autoptr(GPtrArray) rows = store_workers(workers->store, error);
    for (guint i = 0; rows && i < rows->len; i++)
        if (!load(workers, rows->pdata[i], error))
            return false;
    return rows && files_make_directory(workers->log_directory, 0700, error);
}

Workers *workers_of(const Sandboxes *sandboxes)
{
    return sandboxes_context(sandboxes, &service);
}
