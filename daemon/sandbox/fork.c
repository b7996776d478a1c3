/* New sandboxes as live copies of another. */
#include "daemon/sandbox/private.h"

/* The forks of one request, while they are being started. */
typedef struct {
    Sandboxes *sandboxes;
    Runtime *runtime;
    const SandboxSpec *spec;
    Claims claims;
    char *snapshot;
    int64_t count;
    SandboxRow *rows[MAX_FORKS];
    Instance *instances[MAX_FORKS];
    GError *errors[MAX_FORKS];
} ForkBatch;

static void batch_clear(ForkBatch *batch)
{
    for (int64_t i = 0; i < batch->count; i++) {
        sandbox_row_free(batch->rows[i]);
        g_clear_pointer(&batch->instances[i], instance_destroy);
        g_clear_error(&batch->errors[i]);
    }
    batch->runtime->remove_snapshot(batch->runtime, batch->snapshot, false);
    g_free(batch->snapshot);
    claims_release(&batch->claims);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ForkBatch, batch_clear)

static SandboxRow *row_of_fork(const Sandbox *parent, const SandboxSpec *spec)
{
    SandboxRow *row = sandbox_next_row(parent, STATE_RUNNING);

    g_free(row->id);
    row->id = id_new();
    g_free(row->token);
    row->token = id_new();
    g_clear_pointer(&row->name, g_free);
    row_set_creator(row, &spec->actor);
    row->cpu_used_ms = row->alive_ms = 0;
    row->timeout_ms = spec->timeout_ms ?: row->timeout_ms;
    return row;
}

static SnapshotRow *snapshot_parent(Sandbox *parent, ForkBatch *batch, GError **error)
{
    g_autoptr(OperationLock) operation = operation_lock(parent, error);

    if (!operation || !claims_take(&batch->claims, &batch->sandboxes->services, parent->row, error))
        return NULL;

    SnapshotRow *snapshot = sandbox_copy_state(parent, batch->snapshot, error);
    for (int64_t i = 0; snapshot && i < batch->count; i++)
        batch->rows[i] = row_of_fork(parent, batch->spec);
    return snapshot;
}

static bool prepare_rows(Sandbox *parent, ForkBatch *batch, GError **error)
{
    g_autoptr(SnapshotRow) snapshot = snapshot_parent(parent, batch, error);

    for (int64_t i = 0; snapshot && i < batch->count; i++)
        if (!SERVICES_ALL(&batch->claims.services, assign, batch->spec, snapshot, batch->rows[i],
                          error))
            return false;
    return snapshot != NULL;
}

/* The batch has its room already, but each fork waits in its tenant's queue. */
static void start_fork(void *slot, void *context)
{
    ForkBatch *batch = context;
    size_t i = (Instance **)slot - batch->instances;
    g_autoptr(Reservation) reservation =
        admission_reserve(batch->sandboxes->admission, batch->rows[i], 0, &batch->errors[i]);

    if (!reservation)
        return;
    reservation_await_start(reservation);
    batch->instances[i] = sandboxes_start_from(batch->sandboxes, batch->snapshot, false, NULL,
                                               batch->rows[i], &batch->errors[i]);
}

static bool start_forks(ForkBatch *batch, GError **error)
{
    g_autoptr(ShutdownGuard) guard = shutdown_guard_take(batch->sandboxes);
    GThreadPool *starters =
        g_thread_pool_new(start_fork, batch, g_get_num_processors() + 1, FALSE, NULL);

    batch->runtime->optimize(batch->runtime, batch->snapshot, batch->count);
    for (int64_t i = 0; i < batch->count; i++)
        g_thread_pool_push(starters, &batch->instances[i], NULL);
    g_thread_pool_free(starters, FALSE, TRUE);

    for (int64_t i = 0; i < batch->count; i++) {
        if (batch->errors[i]) {
            g_propagate_error(error, g_steal_pointer(&batch->errors[i]));
            return false;
        }
        row_set_created(batch->rows[i], batch->instances[i]);
    }
    return store_put_sandboxes(batch->sandboxes->store, batch->rows, batch->count, error);
}

GPtrArray *sandbox_fork(Sandbox *sandbox, const SandboxSpec *spec, int64_t count, GError **error)
{
    if (!sandbox_check_has_guest(sandbox, error))
        return NULL;

    int64_t asked_at = now_ms();
    Sandboxes *sandboxes = sandbox->facts.owner;
    g_autoptr(SandboxRow) parent = sandbox_copy_row(sandbox);
    g_autoptr(Reservation) reservation = sandboxes_admit(sandboxes, parent, count, error);
    g_auto(ForkBatch) batch = {sandboxes, sandbox->runtime, spec,
                               .snapshot = sandbox->runtime->new_transient_id(), .count = count};

    g_assert(count <= MAX_FORKS);
    if (!reservation || !reservation_check_queue(reservation, error))
        return NULL;
    if (!prepare_rows(sandbox, &batch, error) || !start_forks(&batch, error)) {
        fail_within(error, "cannot fork");
        return NULL;
    }
    reservation_keep(reservation);
    batch.claims.is_stored = true;

    GPtrArray *forks = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    for (int64_t i = 0; i < count; i++)
        g_ptr_array_add(forks, sandboxes_add_new(sandboxes, g_steal_pointer(&batch.rows[i]),
                                                 g_steal_pointer(&batch.instances[i]), &spec->actor,
                                                 parent->id, asked_at));
    return forks;
}
