/* New sandboxes as live copies of another. */
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/sandbox/branches.h"
#include "daemon/sandbox/private.h"

/* The forks of one request, while they are being started. */
typedef struct {
    Sandboxes *sandboxes;
    const Actor *actor;
    bool shares_workspaces;
    Claims *claims;
    char *snapshot;
    int64_t count;
    SandboxRow *rows[MAX_FORKS];
    Instance instances[MAX_FORKS];
    GError *errors[MAX_FORKS];
} ForkBatch;

static void batch_clear(ForkBatch *batch)
{
    for (int64_t i = 0; i < batch->count; i++) {
        sandbox_row_free(batch->rows[i]);
        instance_clear(&batch->instances[i]);
        g_clear_error(&batch->errors[i]);
    }
    snapshot_remove(batch->sandboxes->hypervisor, batch->snapshot);
    g_free(batch->snapshot);
    g_clear_pointer(&batch->claims, claims_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ForkBatch, batch_clear)

static bool snapshot_parent(Sandbox *parent, ForkBatch *batch, int64_t timeout_ms, GError **error)
{
    g_autoptr(Turn) turn = turn_take(parent, error);
    g_autofree char *mounts = NULL;

    if (!turn || !(batch->claims = claims_take(parent->owner, parent->row->mounts, error)) ||
        !sandbox_copy_state(parent, batch->snapshot, &mounts, error))
        return false;
    for (int64_t i = 0; i < batch->count; i++) {
        SandboxRow *row = batch->rows[i] = sandbox_next_row(parent, STATE_RUNNING);

        g_free(row->id);
        row->id = id_new();
        g_free(row->token);
        row->token = id_new();
        g_clear_pointer(&row->name, g_free);
        row_set_creator(row, batch->actor);
        row->cpu_used_ms = row->alive_ms = 0;
        row->timeout_ms = timeout_ms ?: row->timeout_ms;
        if (mounts && !batch->shares_workspaces) {
            g_free(row->mounts);
            row->mounts = g_strdup(mounts);
        }
    }
    return true;
}

static bool branch_workspaces(ForkBatch *batch, GError **error)
{
    for (int64_t i = 0; i < batch->count; i++)
        if (!claims_branch(batch->claims, batch->rows[i], batch->actor, error))
            return false;
    return true;
}

static void start_fork(void *slot, void *context)
{
    ForkBatch *batch = context;
    size_t i = (Instance *)slot - batch->instances;

    /* The batch has its room already, but each fork queues. */
    g_autoptr(Reservation) ticket =
        admission_reserve(batch->sandboxes->admission, batch->rows[i], 0, &batch->errors[i]);

    if (!ticket)
        return;
    reservation_await_start(ticket);
    sandboxes_start_from(batch->sandboxes, batch->snapshot, false, NULL, batch->rows[i]->id, slot,
                         &batch->errors[i]);
}

static bool start_forks(ForkBatch *batch, GError **error)
{
    g_autoptr(Change) change = change_begin(batch->sandboxes);
    GThreadPool *starters =
        g_thread_pool_new(start_fork, batch, g_get_num_processors() + 1, FALSE, NULL);

    snapshot_merge_for(batch->sandboxes->hypervisor, batch->snapshot, batch->count);
    for (int64_t i = 0; i < batch->count; i++)
        g_thread_pool_push(starters, &batch->instances[i], NULL);
    g_thread_pool_free(starters, FALSE, TRUE);

    for (int64_t i = 0; i < batch->count; i++) {
        if (batch->errors[i]) {
            g_propagate_error(error, g_steal_pointer(&batch->errors[i]));
            return false;
        }
        row_set_created(batch->rows[i], batch->sandboxes, &batch->instances[i]);
    }
    return store_put_sandboxes(batch->sandboxes->store, batch->rows, batch->count, error);
}

GPtrArray *sandbox_fork(Sandbox *sandbox, const Actor *actor, int64_t count, int64_t timeout_ms,
                        bool share_workspaces, GError **error)
{
    int64_t asked_at = now_ms();
    Sandboxes *sandboxes = sandbox->owner;
    g_auto(SandboxInfo) parent = sandbox_inspect(sandbox);
    g_autoptr(Reservation) ticket = sandboxes_admit(sandboxes, parent.row, count, error);
    g_auto(ForkBatch) batch = {.sandboxes = sandboxes,
                               .actor = actor,
                               .shares_workspaces = share_workspaces,
                               .snapshot = snapshot_new_transient_id(),
                               .count = count};

    g_assert(count <= MAX_FORKS);
    if (!ticket || !reservation_check_queue(ticket, error))
        return NULL;
    if (!snapshot_parent(sandbox, &batch, timeout_ms, error) || !branch_workspaces(&batch, error) ||
        !start_forks(&batch, error)) {
        fail_within(error, "cannot fork");
        return NULL;
    }
    reservation_keep(ticket);
    claims_keep(batch.claims);

    GPtrArray *forks = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    for (int64_t i = 0; i < count; i++)
        g_ptr_array_add(forks,
                        sandboxes_add_new(sandboxes, g_steal_pointer(&batch.rows[i]),
                                          &batch.instances[i], actor, sandbox->id, asked_at));
    return forks;
}
