/* Removes old versions and unused branches, and frees the objects that only they referred to. */
#include "common/files.h"
#include "common/scope.h"
#include "common/timestamp.h"
#include "daemon/service/workspace/branches.h"
#include "daemon/service/workspace/private.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

enum {
    IDLE_TIMEOUT_SECONDS = 30
};

/* The state of one prune. It borrows the strings of its users. */
typedef struct {
    Workspace *main;
    GPtrArray *branches, *users;
    GHashTable *spared;    /* the set of branches that are not removed */
    GHashTable *pinned;    /* the `pinned_at` of each pinned branch */
    GHashTable *sandboxes; /* the set of ids of existing sandboxes */
    GPtrArray *snapshots;  /* their Moments */

    int64_t count, since; /* the Retention */
    Objects *objects;
    GHashTable *marked;
} Pruning;

static void pruning_clear(Pruning *pruning)
{
    g_ptr_array_unref(pruning->branches);
    g_clear_pointer(&pruning->users, g_ptr_array_unref);
    g_hash_table_unref(pruning->spared);
    g_hash_table_unref(pruning->pinned);
    g_hash_table_unref(pruning->sandboxes);
    g_ptr_array_unref(pruning->snapshots);
    objects_close(pruning->objects);
    g_hash_table_unref(pruning->marked);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pruning, pruning_clear)

/* Merging a branch into main needs its ancestors, up to the first that was itself merged. */
static void spare_branch(Pruning *pruning, Workspace *branch)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pruning->main->lock);

    while (branch && g_hash_table_add(pruning->spared, branch) &&
           branch->branch.kept.number == NEVER_KEPT)
        branch = branch_parent(branch);
}

static void note_pin(Pruning *pruning, Workspace *branch)
{
    g_mutex_lock(&pruning->main->lock);
    bool is_pinned = branch->pins > 0;
    int64_t pinned_at = branch->pinned_at;
    g_mutex_unlock(&pruning->main->lock);

    if (is_pinned) {
        g_hash_table_insert(pruning->pinned, branch, g_memdup2(&pinned_at, sizeof pinned_at));
        spare_branch(pruning, branch);
    }
}

/* A pin is released only once its sandbox or snapshot can be listed, so pins are read first. */
static bool find_users(Pruning *pruning, Workspace *main, GError **error)
{
    *pruning = (Pruning){
        .main = main,
        .branches = workspace_list_branches(main, &(Author){0}, ""),
        .spared = g_hash_table_new(NULL, NULL),
        .pinned = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .sandboxes = g_hash_table_new(g_str_hash, g_str_equal),
        .snapshots = g_ptr_array_new(),
        .objects = objects_open(main->directory),
        .marked = objects_new_set(),
    };
    note_pin(pruning, main);
    for (guint i = 0; i < pruning->branches->len; i++)
        note_pin(pruning, pruning->branches->pdata[i]);

    pruning->users = main->owner->list_users(main, main->owner->context, error);
    for (guint i = 0; pruning->users && i < pruning->users->len; i++) {
        WorkspaceUser *user = pruning->users->pdata[i];
        g_autoptr(Workspace) branch = workspace_get_branch(main, user->at.branch);

        spare_branch(pruning, branch);
        if (user->is_snapshot)
            g_ptr_array_add(pruning->snapshots, &user->at);
        else
            g_hash_table_add(pruning->sandboxes, user->id);
    }
    return pruning->users != NULL;
}

static bool has_changes(const Pruning *pruning G_GNUC_UNUSED, Workspace *branch)
{
    return branch->newest > branch->branch.start.number;
}

static bool is_recent(const Pruning *pruning, Workspace *branch)
{
    g_autoptr(Version) newest = version_load(branch, pruning->objects, branch->newest);

    return MAX(newest->time_ms, branch->branch.created_at) >= pruning->since;
}

/* Removes the branches that nothing needs and for which STAYS is false. Returns their count, or
 * -1. */
static int64_t remove_branches(Pruning *pruning, typeof(is_recent) *stays, GError **error)
{
    const GPtrArray *branches = pruning->branches;
    g_autoptr(GPtrArray) unused = g_ptr_array_new();

    for (guint i = 0; i < branches->len; i++)
        if (stays(pruning, branches->pdata[i]))
            spare_branch(pruning, branches->pdata[i]);
    for (guint i = 0; i < branches->len; i++)
        if (!g_hash_table_contains(pruning->spared, branches->pdata[i]))
            g_ptr_array_add(unused, branches->pdata[i]);
    if (!objects_check(pruning->objects, error) || !branches_remove(pruning->main, unused, error))
        return -1;
    return unused->len;
}

void prune_unchanged_branches(Workspace *main)
{
    g_autoptr(GMutexLocker) write_lock = g_mutex_locker_new(&main->write_lock);
    g_auto(Pruning) pruning;

    if (find_users(&pruning, main, NULL))
        remove_branches(&pruning, has_changes, NULL);
}

static void mark(Pruning *pruning, const Version *version)
{
    if (version->number > 0) {
        g_hash_table_add(pruning->marked, g_memdup2(&version->commit, sizeof version->commit));
        folder_mark(pruning->objects, &version->root.id, pruning->marked);
    }
}

static void mark_version_ref(Pruning *pruning, VersionRef ref)
{
    g_autoptr(Version) version = ref.number > 0 ? version_load_ref(pruning->objects, ref) : NULL;

    if (version)
        mark(pruning, version);
}

/* Marks versions from the newest down, and returns the oldest one to keep. */
static int64_t mark_recent(Pruning *pruning, const Workspace *branch)
{
    int64_t number = branch->newest;

    for (; number >= branch->oldest; number--) {
        g_autoptr(Version) version = version_load(branch, pruning->objects, number);

        if (branch->newest - number >= pruning->count && version->time_ms < pruning->since)
            break;
        mark(pruning, version);
    }
    return number + 1;
}

/* Whether a rollback could still have to undo that version. */
static bool may_be_undone(const Pruning *pruning, const Workspace *branch, int64_t number)
{
    if (pruning->snapshots->len == 0 || !version_exists(branch, number))
        return false;

    g_autoptr(Version) version = version_load(branch, pruning->objects, number);
    if (!g_hash_table_contains(pruning->sandboxes, message_string(version->record, "sandbox", "")))
        return false;
    for (guint i = 0; i < pruning->snapshots->len; i++)
        if (version_is_after(version, branch->branch.id, pruning->snapshots->pdata[i]))
            return true;
    return false;
}

/* Whether a branch could still be made from that version. */
static bool may_be_branched(const Pruning *pruning, const Workspace *branch, int64_t number)
{
    const int64_t *pinned_at = g_hash_table_lookup(pruning->pinned, branch);

    for (guint i = 0; branch->branch.id && i < pruning->snapshots->len; i++) {
        const SnapshotPoint *point = pruning->snapshots->pdata[i];

        if (point->version == number && g_strcmp0(point->branch, branch->branch.id) == 0)
            return true;
    }
    return pinned_at && number >= *pinned_at;
}

/* Marks the version if it must be retained. Undoing a version also needs the one before it. */
static bool retain(Pruning *pruning, const Workspace *branch, int64_t number)
{
    if (!may_be_branched(pruning, branch, number) && !may_be_undone(pruning, branch, number) &&
        !may_be_undone(pruning, branch, number + 1))
        return false;

    g_autoptr(Version) version = version_load(branch, pruning->objects, number);
    mark(pruning, version);
    return true;
}

static bool review_retained(Pruning *pruning, const Workspace *branch, GError **error)
{
    g_autoptr(GArray) numbers = workspace_list_retained(branch);

    for (guint i = 0; i < numbers->len; i++) {
        int64_t number = g_array_index(numbers, int64_t, i);
        g_autofree char *file = workspace_retained_file(branch, number);

        if (!retain(pruning, branch, number) && objects_check(pruning->objects, NULL))
            files_remove(file);
    }
    return objects_check(pruning->objects, error);
}

static bool remove_oldest(Pruning *pruning, Workspace *branch, GError **error)
{
    g_autofree char *file = workspace_version_file(branch, branch->oldest);
    g_autofree char *retained = workspace_retained_file(branch, branch->oldest);
    bool is_retained = retain(pruning, branch, branch->oldest);

    if (!objects_check(pruning->objects, error))
        return false;
    if (is_retained && rename(file, retained) < 0)
        return fail_errno(error, "cannot rename %s", file);
    files_remove(file);
    branch->oldest++;
    return true;
}

/* A branch's first version stays as long as the branch does. */
static bool prune_versions(Pruning *pruning, Workspace *branch, PruneResult *pruned, GError **error)
{
    int64_t oldest = mark_recent(pruning, branch), start = branch->branch.start.number;

    mark_version_ref(pruning, branch->branch.start);
    mark_version_ref(pruning, branch->branch.kept);
    if (branch->newest == start)
        return true;
    if (!review_retained(pruning, branch, error))
        return false;
    if (oldest > start + 1)
        branch->oldest = MAX(branch->oldest, start + 1);
    for (; branch->oldest > start && branch->oldest < oldest; pruned->versions++)
        if (!remove_oldest(pruning, branch, error))
            return false;
    return files_sync(branch->versions, error);
}

/* The versions' removal is durable before any of their objects is removed. */
static bool prune(Workspace *main, Retention kept, PruneResult *pruned, GError **error)
{
    g_autoptr(GMutexLocker) write_lock = g_mutex_locker_new(&main->write_lock);
    g_auto(Pruning) pruning;

    if (!find_users(&pruning, main, error))
        return false;
    pruning.count = MAX(kept.count, 1);
    pruning.since = kept.age_ms ? now_ms() - kept.age_ms : INT64_MAX;
    if ((pruned->branches = remove_branches(&pruning, is_recent, error)) < 0 ||
        !prune_versions(&pruning, main, pruned, error))
        return false;
    for (guint i = 0; i < pruning.branches->len; i++) {
        Workspace *branch = pruning.branches->pdata[i];

        if (!branch->removed && !prune_versions(&pruning, branch, pruned, error))
            return false;
    }
    if (!objects_check(pruning.objects, error))
        return false;
    main->stored_bytes = objects_sweep(main->directory, pruning.marked);
    return true;
}

/* A backup holds this lock while it links the refs and their objects. It is unlocked explicitly,
 * because a forked child may hold the descriptor too. */
static bool prune_between_backups(Workspace *main, Retention kept, PruneResult *pruned,
                                  GError **error)
{
    auto_fd int lock = files_open(main->directory, O_RDONLY, error);

    if (lock < 0)
        return false;
    if (flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock %s", main->directory);

    bool done = prune(main, kept, pruned, error);
    flock(lock, LOCK_UN);
    return done;
}

/* An open view may be about to use any object, so pruning waits until there is none. */
static bool begin(Workspace *main, GError **error)
{
    int64_t until = g_get_monotonic_time() + IDLE_TIMEOUT_SECONDS * G_TIME_SPAN_SECOND;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);

    while (main->views > 0 || main->pruning)
        if (!g_cond_wait_until(&main->changed, &main->lock, until))
            return fail(error, ERROR_CONFLICT,
                        "'%s' has been read or written without a break for %d seconds: try again",
                        main->name, IDLE_TIMEOUT_SECONDS);
    return main->pruning = true;
}

json_object *prune_result_describe(const PruneResult *pruned)
{
    json_object *description = event_with(NULL, "versions", pruned->versions);

    message_set_int(description, "branches", pruned->branches);
    return event_with(description, "bytes", pruned->bytes);
}

bool workspace_prune(Workspace *workspace, const Author *author, Retention kept,
                     PruneResult *pruned, GError **error)
{
    Workspace *main = workspace->main;

    if (!workspace_check_admin(main, author, error) || !begin(main, error))
        return false;

    int64_t before = workspace_stored_bytes(main);
    *pruned = (PruneResult){0};
    bool done = prune_between_backups(main, kept, pruned, error);
    pruned->bytes = MAX(0, before - main->stored_bytes);
    if (done)
        workspace_emit(main, author, "workspace.pruned", prune_result_describe(pruned));

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);
    main->pruning = false;
    g_cond_broadcast(&main->changed);
    return done;
}
