/*
 * Reverts one sandbox's changes, and keeps those of others.
 *
 * The sandbox's versions are merged in reverse, newest first. An undo is itself a version of that
 * sandbox, so undoing it restores the changes.
 */
#include "daemon/service/workspace/branches.h"
#include "daemon/service/workspace/merge-versions.h"
#include "daemon/service/workspace/private.h"

/* Consecutive versions that one sandbox made. */
typedef struct {
    VersionRef last, before_first;
} Run;

typedef struct {
    Objects *objects;
    const SnapshotPoint *point;
    GArray *runs;  /* newest first */
    bool has_gaps; /* pruning may have removed versions that belong in the plan */
} Plan;

/* Returns the last version, up to NUMBER, that existed at the snapshot. */
static int64_t find_cut(const Plan *plan, const Workspace *branch, int64_t number)
{
    const SnapshotPoint *point = plan->point;

    if (point->version >= 0 && g_strcmp0(point->branch, branch->branch.id) == 0)
        return MIN(point->version, number);
    for (; number > branch->branch.start.number; number--) {
        g_autoptr(Version) version =
            version_exists(branch, number) ? version_load(branch, plan->objects, number) : NULL;

        if (version && !version_is_after(version, branch->branch.id, point))
            break;
    }
    return number;
}

static void add_version(Plan *plan, const Workspace *branch, const Version *version)
{
    g_autoptr(Version) before = version_load(branch, plan->objects, version->number - 1);
    Run run = {{version->number, version->commit}, {before->number, before->commit}};
    Run *later = plan->runs->len ? &g_array_index(plan->runs, Run, plan->runs->len - 1) : NULL;

    if (later && git_oid_equal(&later->before_first.commit, &version->commit))
        later->before_first = run.before_first;
    else
        g_array_append_val(plan->runs, run);
}

/* Adds SANDBOX's versions that are after CUT, from NUMBER down. Returns false if any version in
 * that range is missing. An earlier undo is skipped, together with the versions that it
 * reverted. */
static bool add_versions(Plan *plan, const Workspace *branch, const char *sandbox, int64_t number,
                         int64_t cut)
{
    bool is_whole = true;

    for (; number > cut; number--) {
        if (!version_exists(branch, number) || !version_exists(branch, number - 1)) {
            is_whole = false;
            continue;
        }

        g_autoptr(Version) version = version_load(branch, plan->objects, number);
        int64_t undone_to = message_int(version->record, "undone_to", -1);
        if (!g_str_equal(message_string(version->record, "sandbox", ""), sandbox))
            continue;
        if (undone_to >= cut)
            number = undone_to + 1;
        else
            add_version(plan, branch, version);
    }
    return is_whole;
}

static bool began_after(const Workspace *branch, const SnapshotPoint *point)
{
    return branch->branch.id && g_strcmp0(branch->branch.id, point->branch) != 0 &&
           branch->branch.created_at >= point->time_ms;
}

static void add_ancestors(Plan *plan, Workspace *branch)
{
    g_autoptr(Workspace) child = workspace_ref(branch);

    while (child && began_after(child, plan->point)) {
        Workspace *parent = workspace_get_branch(child, child->branch.parent_branch);
        int64_t start = child->branch.start.number;

        if (!parent || !add_versions(plan, parent, child->branch.parent_sandbox, start,
                                     find_cut(plan, parent, start)))
            plan->has_gaps = true;
        workspace_unref(child);
        child = parent;
    }
}

static bool apply_plan(const Plan *plan, Revision *revision, json_object *collected, GError **error)
{
    if (!revision_begin(revision, error))
        return false;
    for (guint i = 0; i < plan->runs->len; i++) {
        const Run *run = &g_array_index(plan->runs, Run, i);
        g_autoptr(Version) from = version_load_ref(plan->objects, run->last);
        g_autoptr(Version) to = version_load_ref(plan->objects, run->before_first);

        if (!merge_versions(revision, from, to, MERGE_UNDO, notices_add, collected, error))
            return false;
    }
    return revision_commit(revision, "undo", error) >= 0;
}

bool workspace_undo(Workspace *branch, const Author *author, const SnapshotPoint *point,
                    json_object *notices, GError **error)
{
    static const Notice gaps = {
        "conflict", .message = "versions have been pruned since the snapshot, and whatever this "
                               "sandbox changed in those is not undone"};
    g_autoptr(Revision) revision = revision_new(branch, author);
    const View *view = revision_view(revision);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(Run));
    auto_json json_object *collected = json_object_new_array();
    Plan plan = {view->objects, point, .runs = runs};
    int64_t cut = find_cut(&plan, branch, view->newest);

    /* Pruning retains a sandbox's versions for each snapshot that recorded a version. */
    plan.has_gaps =
        !add_versions(&plan, branch, author->sandbox, view->newest, cut) && point->version < 0;
    if (began_after(branch, point))
        add_ancestors(&plan, branch);
    else
        revision_annotate(revision, "undone_to", json_object_new_int64(cut));

    if (!objects_check(view->objects, error) ||
        (runs->len > 0 && !apply_plan(&plan, revision, collected, error)))
        return false;
    if (plan.has_gaps)
        notices_add(&gaps, collected);
    notices_report(branch, author, collected, notices);
    return true;
}
