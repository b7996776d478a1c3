/* Forgetting old versions, and freeing what only they held. */
#include "daemon/store/files.h"
#include "daemon/workspace/private.h"

enum {
    PATIENCE_SECONDS = 30
};

/* A view may be about to name any object, so there must be none. */
static bool begin(Workspace *workspace, GError **error)
{
    int64_t until = g_get_monotonic_time() + PATIENCE_SECONDS * G_TIME_SPAN_SECOND;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->lock);

    while (workspace->views > 0 || workspace->pruning)
        if (!g_cond_wait_until(&workspace->changed, &workspace->lock, until))
            return fail(error, ERROR_CONFLICT,
                        "'%s' has been read or written without a break for %d seconds: try again",
                        workspace->name, PATIENCE_SECONDS);
    return workspace->pruning = true;
}

/* Marks from the newest down, and returns the oldest version to stay. */
static int64_t mark(Workspace *workspace, Objects *objects, Retention kept, GHashTable *marked)
{
    int64_t since = kept.age_ms ? g_get_real_time() / 1000 - kept.age_ms : INT64_MAX;
    int64_t number = workspace->newest;

    for (; number >= workspace->oldest; number--) {
        g_autoptr(Version) version = version_load(workspace, objects, number);

        if (workspace->newest - number >= MAX(kept.count, 1) && version->time_ms < since)
            break;
        g_hash_table_add(marked, g_memdup2(&version->commit, sizeof version->commit));
        folder_mark(objects, &version->root.id, marked);
    }
    return number + 1;
}

/* The versions are gone for good before any of their objects is. */
static bool prune(Workspace *workspace, Retention kept, Pruned *pruned, GError **error)
{
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&workspace->writing);
    g_autoptr(Objects) objects = objects_open(workspace->directory);
    g_autoptr(GHashTable) marked = objects_new_set();
    g_autofree char *versions = files_path(workspace->directory, FOLDER_VERSIONS);
    int64_t oldest = mark(workspace, objects, kept, marked);

    if (!objects_check(objects, error))
        return false;
    pruned->versions = oldest - workspace->oldest;
    for (; workspace->oldest < oldest; workspace->oldest++) {
        g_autofree char *file = workspace_version_file(workspace, workspace->oldest);

        files_remove(file);
    }
    if (!files_sync(versions, error))
        return false;
    workspace->stored_bytes = objects_sweep(workspace->directory, marked);
    return true;
}

bool workspace_prune(Workspace *workspace, const Author *author, Retention kept, Pruned *pruned,
                     GError **error)
{
    if (!workspace_check_keeper(workspace, author, error) || !begin(workspace, error))
        return false;

    int64_t before = workspace_stored_bytes(workspace);
    bool done = prune(workspace, kept, pruned, error);
    pruned->bytes = MAX(0, before - workspace->stored_bytes);
    if (done)
        workspace_emit(
            workspace, author, "workspace.pruned",
            event_with(event_with(NULL, "versions", pruned->versions), "bytes", pruned->bytes));

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->lock);
    workspace->pruning = false;
    g_cond_broadcast(&workspace->changed);
    return done;
}
