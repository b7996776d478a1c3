/* The files that name a branch's versions, and the commits that they name. */
#include "common/files.h"
#include "daemon/service/workspace/private.h"

#include <inttypes.h>

#define RETAINED "retained-"

char *workspace_version_file(const Workspace *workspace, int64_t number)
{
    return files_path(workspace->versions, "%" PRId64, number);
}

char *workspace_retained_file(const Workspace *workspace, int64_t number)
{
    return files_path(workspace->versions, RETAINED "%" PRId64, number);
}

static bool parse_number(const char *text, int64_t *number)
{
    return g_ascii_string_to_signed(text, 10, 1, INT64_MAX, number, NULL);
}

/* Any other name is a temporary file that a crash left. */
void workspace_find_versions(Workspace *workspace)
{
    g_auto(GStrv) names = files_list(workspace->versions);
    int64_t start = workspace->branch.start.number, oldest = INT64_MAX, number;

    workspace->newest = start;
    for (char **name = names; *name; name++) {
        g_autofree char *path = files_path(workspace->versions, "%s", *name);

        if (parse_number(*name, &number)) {
            oldest = MIN(oldest, number);
            workspace->newest = MAX(workspace->newest, number);
        } else if (!g_str_has_prefix(*name, RETAINED)) {
            files_remove(path);
        }
    }
    workspace->oldest = oldest == INT64_MAX || oldest == start + 1 ? MAX(start, 1) : oldest;
}

static int compare_descending(const void *a, const void *b)
{
    return (*(const int64_t *)a < *(const int64_t *)b) -
           (*(const int64_t *)a > *(const int64_t *)b);
}

GArray *workspace_list_retained(const Workspace *workspace)
{
    g_auto(GStrv) names = files_list(workspace->versions);
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    int64_t number;

    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, RETAINED) && parse_number(*name + strlen(RETAINED), &number))
            g_array_append_val(numbers, number);
    g_array_sort(numbers, compare_descending);
    return numbers;
}

static char *file_of(const Workspace *workspace, int64_t number)
{
    return number < workspace->oldest ? workspace_retained_file(workspace, number)
                                      : workspace_version_file(workspace, number);
}

bool version_exists(const Workspace *workspace, int64_t number)
{
    g_autofree char *file = file_of(workspace, number);

    return number == 0 || number == workspace->branch.start.number ||
           g_file_test(file, G_FILE_TEST_EXISTS);
}

Version *version_load_ref(Objects *objects, VersionRef ref)
{
    g_autoptr(git_commit) commit = NULL;

    if (ref.number)
        objects_note(objects, git_commit_lookup(&commit, objects_repository(objects), &ref.commit));

    json_object *record = commit ? json_tokener_parse(git_commit_message(commit)) : NULL;
    Version version = {
        .number = ref.number,
        .time_ms = message_int(record, "time_ms", 0),
        .bytes = message_int(record, "bytes", 0),
        .files = message_int(record, "files", 0),
        .commit = ref.commit,
        .root = node_new(NODE_FOLDER),
        .record = record ?: json_object_new_object(),
    };
    if (commit) {
        version.root.id = *git_commit_tree_id(commit);
        version.root.modified_ns = version.time_ms * 1000 * 1000;
    }
    return g_memdup2(&version, sizeof version);
}

Version *version_load(const Workspace *workspace, Objects *objects, int64_t number)
{
    VersionRef ref = {.number = number};

    if (number == workspace->branch.start.number) {
        ref = workspace->branch.start;
    } else if (number) {
        g_autofree char *file = file_of(workspace, number), *text = NULL;

        g_file_get_contents(file, &text, NULL, NULL);
        objects_note(objects, git_oid_fromstr(&ref.commit, text ?: "?"));
    }
    return version_load_ref(objects, ref);
}

void version_free(Version *version)
{
    json_object_put(version->record);
    g_free(version);
}

json_object *record_candidate(json_object *record, size_t index)
{
    json_object *candidates = message_member(record, "candidates", json_type_array);

    return candidates ? json_object_array_get_idx(candidates, index) : NULL;
}

bool version_is_after(const Version *version, const char *branch, const SnapshotPoint *point)
{
    if (point->version >= 0 && g_strcmp0(branch, point->branch) == 0)
        return version->number > point->version;
    return version->time_ms > point->time_ms;
}
