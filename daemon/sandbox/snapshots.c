#include "daemon/sandbox/snapshots.h"

#include "daemon/sandbox/private.h"

/* So that a short name that is gone is not taken for the start of another snapshot's id. */
enum {
    SHORTEST_PREFIX = 6
};

static bool fail_taken(const char *name, GError **error)
{
    return fail(error, ERROR_EXISTS,
                "a snapshot named '%s' exists: remove it, or choose another name", name);
}

/* Only to fail early: the database decides a race. */
static bool check_name(Sandboxes *sandboxes, const char *tenant, const char *name, GError **error)
{
    if (!name)
        return true;
    if (!id_check_name("snapshot", name, error))
        return false;

    g_autoptr(GPtrArray) holders = store_snapshots_named(sandboxes->store, tenant, name, error);
    return holders && (holders->len == 0 || fail_taken(name, error));
}

static void emit(Sandboxes *sandboxes, const Actor *actor, const char *type, const SnapshotRow *row)
{
    events_emit(sandboxes->options.events,
                (Event){type, row->tenant, row->sandbox, actor,
                        event_details("snapshot", row->id, "name", row->name, NULL)});
}

/* Commits a snapshot whose files are in place, or else removes them. */
static SnapshotRow *record(Sandboxes *sandboxes, const SnapshotRow *row, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (store_put_snapshot(sandboxes->store, row, &cause)) {
        sandboxes_note_saved(sandboxes, row->tenant, row->id);

        /* Optimizing makes it larger, which a quota must see before the next one is admitted. */
        if (tenants_quotas(sandboxes->options.tenants, row->tenant).stored_mb)
            sandboxes->runtime->optimize(sandboxes->runtime, row->id, ANY_NUMBER_OF_RESTORES);
        else
            sandboxes->runtime->optimize_later(sandboxes->runtime, row->id, ANY_NUMBER_OF_RESTORES);
        return snapshot_row_copy(row);
    }
    sandboxes->runtime->remove_snapshot(sandboxes->runtime, row->id, false);
    if (error_is(cause, ERROR_EXISTS))
        fail_taken(row->name, error);
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

SnapshotRow *snapshots_take(Sandbox *sandbox, const Actor *actor, const char *name, GError **error)
{
    Sandboxes *owner = sandbox->facts.owner;
    g_autofree char *id = id_new();
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);
    g_auto(Claims) claims = {0};
    g_autoptr(SnapshotRow) row = NULL;

    if (!operation || !sandbox_check_has_guest(sandbox, error) ||
        !claims_take(&claims, &owner->services, sandbox->row, error) ||
        !check_name(owner, sandbox->facts.tenant, name, error) ||
        !sandboxes_check_storage(owner, sandbox->facts.tenant, error) ||
        !(row = sandbox_copy_state(sandbox, id, error)))
        return NULL;
    row->id = g_strdup(id);
    row->name = g_strdup(name);
    row->created_at = now_ms();

    SnapshotRow *taken = record(owner, row, error);
    claims.is_stored = taken != NULL;
    if (taken)
        sandbox_emit(sandbox, actor, "snapshot.taken",
                     event_details("snapshot", id, "name", name, NULL));
    return taken;
}

SnapshotRow *snapshots_find(Sandboxes *sandboxes, const char *scope, const char *reference,
                            GError **error)
{
    g_autoptr(GPtrArray) found =
        store_snapshots_named(sandboxes->store, scope ?: "", reference, error);

    if (found && found->len == 0 && strlen(reference) >= SHORTEST_PREFIX) {
        g_ptr_array_unref(found);
        found = store_snapshots_with_prefix(sandboxes->store, scope, reference, error);
    }
    if (!found)
        return NULL;
    if (found->len == 1)
        return g_ptr_array_steal_index(found, 0);
    if (found->len == 0)
        fail(error, ERROR_NOT_FOUND, "there is no snapshot '%.80s'", reference);
    else
        fail(error, ERROR_INVALID, "'%s' is ambiguous: more than one snapshot's id starts so",
             reference);
    return NULL;
}

bool snapshots_explain_failure(Sandboxes *sandboxes, const char *id, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(SnapshotRow) row = snapshots_find(sandboxes, NULL, id, &cause);

    if (!row && error_is(cause, ERROR_NOT_FOUND)) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&cause));
    }
    return false;
}

GPtrArray *snapshots_list(Sandboxes *sandboxes, const char *scope, GError **error)
{
    return store_snapshots(sandboxes->store, scope, error);
}

SnapshotSize snapshots_size(Sandboxes *sandboxes, const SnapshotRow *snapshot)
{
    return sandboxes->runtime->snapshot_size(sandboxes->runtime, snapshot->id, NULL);
}

bool snapshots_check(Sandboxes *sandboxes, const SnapshotRow *snapshot, GError **error)
{
    return sandboxes->runtime->check_snapshot(sandboxes->runtime, snapshot->id, error);
}

bool snapshots_remove(Sandboxes *sandboxes, const Actor *actor, const SnapshotRow *snapshot,
                      GError **error)
{
    bool deleted = store_delete_snapshot(sandboxes->store, snapshot->id, NULL);

    /* On a full disk, the files must go first. */
    if (deleted || !sandboxes->runtime->check_room(sandboxes->runtime, NULL))
        sandboxes->runtime->remove_snapshot(sandboxes->runtime, snapshot->id, false);
    if (!deleted && !store_delete_snapshot(sandboxes->store, snapshot->id, error))
        return false;
    emit(sandboxes, actor, "snapshot.removed", snapshot);
    return true;
}

bool snapshots_export(Sandboxes *sandboxes, const Actor *actor, const SnapshotRow *snapshot,
                      ByteSink sink, void *context, GError **error)
{
    auto_json json_object *label = json_object_new_object();

    message_set_string(label, "sandbox", snapshot->sandbox);
    message_set_string(label, "template", snapshot->template);
    message_set_string(label, "template_version", snapshot->template_version);
    message_set_string(label, "user", snapshot->user);
    message_set_string(label, "env", snapshot->env);
    message_set_string(label, "datasets", snapshot->datasets);
    emit(sandboxes, actor, "snapshot.exported", snapshot);
    return sandboxes->runtime->export(sandboxes->runtime, snapshot->id, label, sink, context,
                                      error);
}

SnapshotRow *snapshots_import(Sandboxes *sandboxes, const Actor *actor, const char *name,
                              ByteSource source, void *context, GError **error)
{
    g_autofree char *id = id_new();
    Resources resources;

    if (!check_name(sandboxes, "", name, error))
        return NULL;

    auto_json json_object *label =
        sandboxes->runtime->import(sandboxes->runtime, id, source, context, &resources, error);
    if (!label)
        return NULL;

    SnapshotRow row = {
        .id = id,
        .tenant = "",
        .name = (char *)name,
        .sandbox = (char *)message_string(label, "sandbox", NULL),
        .template = (char *)message_string(label, "template", DEFAULT_TEMPLATE),
        .template_version = (char *)message_string(label, "template_version", NULL),
        .user = (char *)message_string(label, "user", "root"),
        .env = (char *)message_string(label, "env", "{}"),
        .datasets = (char *)message_string(label, "datasets", NULL),
        .cpus = resources.cpus,
        .memory_mb = resources.memory_mb,
        .disk_mb = resources.disk_mb,
        .created_at = now_ms(),
    };
    SnapshotRow *imported = record(sandboxes, &row, error);
    if (imported)
        emit(sandboxes, actor, "snapshot.imported", imported);
    return imported;
}
