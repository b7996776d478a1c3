#include "common/files.h"
#include "daemon/store/access.h"
#include "daemon/store/private.h"
#include "daemon/store/schema.h"

#include <fcntl.h>
#include <unistd.h>

/* A pending change. It lives on its caller's stack. */
typedef struct {
    Access change;
    void *context;
    bool needs_sync;
    GError *error;
    bool done;
} Write;

Store *store_open(const char *state_dir, GError **error)
{
    g_autofree char *path = files_path(state_dir, "hutch.db");
    g_autoptr(Store) store = g_new0(Store, 1);

    store->backlog = g_ptr_array_new();

    /* The database holds sandboxes' environments, so it is private. SQLite gives its other files
     * the same mode. */
    close(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!database_open(&store->writer, path, error) || !schema_migrate(&store->writer, error) ||
        !database_open(&store->reader, path, error))
        return NULL;
    return g_steal_pointer(&store);
}

void store_close(Store *store)
{
    database_close(&store->reader);
    database_close(&store->writer);
    g_ptr_array_unref(store->backlog);
    g_free(store);
}

bool store_read(Store *store, Access read, void *context, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->reading);

    return read(&store->reader, context, error);
}

/* The pragma acts as it is compiled, so its statement cannot be kept. */
static bool choose_sync(Database *writer, Write *const *writes, size_t count, GError **error)
{
    bool skips = true;

    for (size_t i = 0; i < count; i++)
        skips &= !writes[i]->needs_sync;
    if (skips != writer->skips_syncs &&
        !database_run_script(
            writer, skips ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL", error))
        return false;
    writer->skips_syncs = skips;
    return true;
}

static bool commit(Database *writer, Write *const *writes, size_t count, GError **error)
{
    bool ok =
        choose_sync(writer, writes, count, error) && database_run(writer, "BEGIN IMMEDIATE", error);

    for (size_t i = 0; ok && i < count; i++)
        ok = writes[i]->change(writer, writes[i]->context, error);
    if (ok && database_run(writer, "COMMIT", error))
        return true;
    database_run(writer, "ROLLBACK", NULL);
    return false;
}

/* If the group fails, each change is retried alone, so that one bad change does not fail the
 * others. */
static void commit_group(Database *writer, Write *const *writes, size_t count)
{
    if (count > 1 && commit(writer, writes, count, NULL))
        return;
    for (size_t i = 0; i < count; i++)
        commit(writer, &writes[i], 1, &writes[i]->error);
}

/* Needs the lock, and releases it meanwhile. */
static void commit_backlog(Store *store)
{
    gsize count;
    g_autofree Write **writes = (Write **)g_ptr_array_steal(store->backlog, &count);

    store->committing = true;
    g_mutex_unlock(&store->lock);
    commit_group(&store->writer, writes, count);
    g_mutex_lock(&store->lock);
    store->committing = false;
    for (size_t i = 0; i < count; i++)
        writes[i]->done = true;
    g_cond_broadcast(&store->committed);
}

static bool await_commit(Store *store, Write own, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);

    g_ptr_array_add(store->backlog, &own);
    while (store->committing && !own.done)
        g_cond_wait(&store->committed, &store->lock);
    if (!own.done)
        commit_backlog(store);
    if (!own.error)
        return true;
    g_propagate_error(error, own.error);
    return false;
}

bool store_write(Store *store, Access change, void *context, GError **error)
{
    return await_commit(store, (Write){change, context, .needs_sync = true}, error);
}

bool store_write_unsynced(Store *store, Access change, void *context, GError **error)
{
    return await_commit(store, (Write){change, context, .needs_sync = false}, error);
}
