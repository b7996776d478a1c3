#include "daemon/workspace/edits.h"

#include "daemon/workspace/draft.h"

#include <inttypes.h>
#include <sys/stat.h>

/* What comes back is new to whatever was built from it since. */
static void refresh_times(GPtrArray *differences)
{
    int64_t now_ns = g_get_real_time() * 1000;

    for (guint i = 0; i < differences->len; i++)
        ((Difference *)differences->pdata[i])->after.modified_ns = now_ns;
}

/* Version 0 has nothing, so to go back to it is to delete. */
static int64_t go_back(Draft *draft, int64_t number, const char *path, const char *cause,
                       GError **error)
{
    View *view = draft_view(draft);
    const Version *newest = draft_begin(draft, error);
    g_autoptr(Version) earlier = newest ? view_version(view, number, error) : NULL;
    g_autoptr(GPtrArray) differences =
        earlier ? view_compare(view, newest, earlier, path, ANY_DEPTH, error) : NULL;

    if (!differences ||
        (differences->len == 0 && !view_find(view, newest, path, &(Node){0}, error)))
        return -1;
    refresh_times(differences);
    return draft_apply(draft, differences, error) ? draft_commit(draft, cause, error) : -1;
}

int64_t workspace_roll_back(Workspace *workspace, const Author *author, int64_t version,
                            const char *path, GError **error)
{
    g_autoptr(Draft) draft = draft_new(workspace, author);
    g_autofree char *cause = g_strdup_printf("rollback to %" PRId64, version);

    return go_back(draft, version, path, cause, error);
}

int64_t workspace_delete(Workspace *workspace, const Author *author, const char *path,
                         GError **error)
{
    g_autoptr(Draft) draft = draft_new(workspace, author);

    return go_back(draft, 0, path, "delete", error);
}

static int64_t place(Draft *draft, const Placing *placing, Node node, const char *cause,
                     GError **error)
{
    const Attributes *asked = &placing->attributes;

    node.mode =
        asked->mode < 0 || node.kind == NODE_SYMLINK ? node.mode : asked->mode & ACCESSPERMS;
    node.uid = asked->uid < 0 ? node.uid : asked->uid;
    node.gid = asked->gid < 0 ? node.gid : asked->gid;
    return draft_put(draft, placing->path, node, error) ? draft_commit(draft, cause, error) : -1;
}

static int64_t fail_exists(const char *path, GError **error)
{
    fail(error, ERROR_EXISTS, "/%s already exists", path);
    return -1;
}

int64_t workspace_write_file(Workspace *workspace, const Author *author, const Placing *placing,
                             ByteSource source, void *context, GError **error)
{
    g_autoptr(Draft) draft = draft_new(workspace, author);
    Node node = node_new(NODE_FILE);

    node.size = -1;
    if (!draft_check_right(draft, placing->path, error) ||
        !draft_store(draft, &node, source, context, error) || !draft_begin(draft, error))
        return -1;

    Node before = draft_get(draft, placing->path);
    if (before.kind == NODE_FOLDER || (before.kind != NODE_NONE && !placing->force))
        return fail_exists(placing->path, error);
    if (before.kind == NODE_FILE) {
        node.mode = before.mode;
        node.uid = before.uid;
        node.gid = before.gid;
    }
    return place(draft, placing, node, "write", error);
}

int64_t workspace_make_folder(Workspace *workspace, const Author *author, const Placing *placing,
                              GError **error)
{
    g_autoptr(Draft) draft = draft_new(workspace, author);
    const char *path = placing->path;
    g_autofree char *parent = g_strndup(path, (strrchr(path, '/') ?: path) - path);
    const Version *newest =
        draft_check_right(draft, path, error) ? draft_begin(draft, error) : NULL;

    if (!newest ||
        (!placing->force && !view_find(draft_view(draft), newest, parent, &(Node){0}, error)))
        return -1;

    NodeKind kind = draft_get(draft, path).kind;
    if (kind != NODE_NONE)
        return kind == NODE_FOLDER && placing->force ? newest->number : fail_exists(path, error);
    return place(draft, placing, node_new(NODE_FOLDER), "mkdir", error);
}

int64_t workspace_set_attributes(Workspace *workspace, const Author *author, const Placing *placing,
                                 GError **error)
{
    g_autoptr(Draft) draft = draft_new(workspace, author);
    const Version *newest = draft_begin(draft, error);
    Node node;

    if (!newest || !view_find(draft_view(draft), newest, placing->path, &node, error))
        return -1;
    return place(draft, placing, node, "chmod", error);
}
