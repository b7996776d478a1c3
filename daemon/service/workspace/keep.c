/*
 * Merges a branch into main, for `hutch workspace keep`.
 *
 * Each branch records its last version that was merged into main, either directly or through a
 * descendant. Only later versions are merged, so no change is applied twice.
 */
#include "daemon/service/workspace/branches.h"
#include "daemon/service/workspace/merge-versions.h"
#include "daemon/service/workspace/private.h"

/* Returns the latest version in the history of TIP whose changes are in main. */
static VersionRef find_merge_base(const Workspace *branch, VersionRef tip)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&branch->main->lock);

    for (; branch; tip = branch->branch.start, branch = branch_parent(branch))
        if (branch->branch.kept.number != NEVER_KEPT)
            return branch->branch.kept.number < tip.number ? branch->branch.kept : tip;
    return tip;
}

/* The oldest ancestor is stored first, so if a branch's record is up to date, so are those of all
 * its ancestors. */
static bool note_kept(Workspace *branch, VersionRef tip, GError **error)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();

    g_mutex_lock(&branch->main->lock);
    for (Workspace *at = branch; at && at->branch.kept.number < tip.number;
         at = branch_parent(at)) {
        at->branch.kept = tip;
        tip = at->branch.start;
        g_ptr_array_add(changed, at);
    }
    g_mutex_unlock(&branch->main->lock);

    for (guint i = changed->len; i-- > 0;)
        if (!branch_store(changed->pdata[i], error))
            return false;
    return true;
}

/* Main's write lock is held until the branches are stored, so only its newest version can be
 * unrecorded. */
void keep_recover(Workspace *main)
{
    if (g_hash_table_size(main->branches) == 0)
        return;

    g_autoptr(Objects) objects = objects_open(main->directory);
    g_autoptr(Version) newest = version_load(main, objects, main->newest);
    json_object *kept = message_member(newest->record, "kept", json_type_object);
    Workspace *branch = g_hash_table_lookup(main->branches, message_string(kept, "branch", ""));
    int64_t number = message_int(kept, "version", 0);

    if (!branch || branch->branch.kept.number >= number)
        return;

    g_autoptr(Version) tip = version_load(branch, objects, number);
    g_autoptr(GError) error = NULL;
    if (!objects_check(objects, &error) ||
        !note_kept(branch, (VersionRef){number, tip->commit}, &error))
        g_warning("workspace %s: cannot note that a branch was kept: %s", main->id, error->message);
}

/* Paths that are hidden from the author are checked too. If they were skipped now, they would never
 * be merged. */
static bool check_rights(Revision *revision, const Version *base, const Version *tip,
                         GError **error)
{
    const View *view = revision_view(revision);

    if (rights_least(view->rights) == RIGHT_WRITE)
        return true;

    g_autoptr(View) whole = view_open(view->workspace, &(Author){0});
    g_autoptr(GPtrArray) changes = view_compare(whole, base, tip, "", ANY_DEPTH, error);
    for (guint i = 0; changes && i < changes->len; i++) {
        const char *path = ((Difference *)changes->pdata[i])->name;

        if (difference_has_children(changes, i))
            continue;
        if (rights_at(view->rights, path) == RIGHT_NONE)
            return fail(error, ERROR_DENIED, "the branch changes what is hidden from the key %s",
                        view->author->actor.key);
        if (!revision_check_right(revision, path, error))
            return false;
    }
    return changes != NULL;
}

int64_t workspace_keep(Workspace *branch, const Author *author, json_object *notices,
                       GError **error)
{
    if (branch == branch->main)
        return workspace_newest(branch);

    g_autoptr(Revision) revision = revision_new(branch->main, author);
    Objects *objects = revision_view(revision)->objects;
    if (!revision_begin(revision, error) || !workspace_check_exists(branch, error))
        return -1;

    g_autoptr(Version) tip = version_load(branch, objects, branch->newest);
    VersionRef ref = {tip->number, tip->commit};
    g_autoptr(Version) base = version_load_ref(objects, find_merge_base(branch, ref));
    auto_json json_object *collected = json_object_new_array();

    revision_annotate(
        revision, "kept",
        event_with(event_details("branch", branch->branch.id, NULL), "version", tip->number));
    if (!check_rights(revision, base, tip, error) ||
        !merge_versions(revision, base, tip, MERGE_INCOMING_WINS, notices_add, collected, error) ||
        !revision_write(revision, "keep", error) || !note_kept(branch, ref, error))
        return -1;
    notices_report(branch->main, author, collected, notices);
    workspace_emit(branch, author, "workspace.kept",
                   event_with(NULL, "version", branch->main->newest));
    return branch->main->newest;
}
