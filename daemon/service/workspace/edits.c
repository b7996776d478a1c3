#include "daemon/service/workspace/edits.h"

#include "daemon/service/workspace/revision.h"

#include <inttypes.h>
#include <sys/stat.h>

/* Restored files get the current time, so that build tools see them as changed. */
static void refresh_times(GPtrArray *differences)
{
    int64_t now_ns = g_get_real_time() * 1000;

    for (guint i = 0; i < differences->len; i++)
        ((Difference *)differences->pdata[i])->after.modified_ns = now_ns;
}

/* Version 0 is empty, so restoring a path from it deletes the path. */
static int64_t go_back(Revision *revision, int64_t number, const char *path, const char *cause,
                       GError **error)
{
    View *view = revision_view(revision);
    const Version *newest = revision_begin(revision, error);
    g_autoptr(Version) earlier = newest ? view_version(view, number, error) : NULL;
    g_autoptr(GPtrArray) differences =
        earlier ? view_compare(view, newest, earlier, path, ANY_DEPTH, error) : NULL;

    if (!differences ||
        (differences->len == 0 && !view_find(view, newest, path, &(Node){0}, error)))
        return -1;
    refresh_times(differences);
    return revision_apply(revision, differences, error) ? revision_commit(revision, cause, error)
                                                        : -1;
}

int64_t workspace_roll_back(Workspace *workspace, const Author *author, int64_t version,
                            const char *path, GError **error)
{
    g_autoptr(Revision) revision = revision_new(workspace, author);
    g_autofree char *cause = g_strdup_printf("rollback to %" PRId64, version);

    return go_back(revision, version, path, cause, error);
}

int64_t workspace_delete(Workspace *workspace, const Author *author, const char *path,
                         GError **error)
{
    g_autoptr(Revision) revision = revision_new(workspace, author);

    return go_back(revision, 0, path, "delete", error);
}

static int64_t place(Revision *revision, const WriteOptions *placing, Node node, const char *cause,
                     GError **error)
{
    const Attributes *asked = &placing->attributes;

    node.mode =
        asked->mode < 0 || node.kind == NODE_SYMLINK ? node.mode : asked->mode & ACCESSPERMS;
    node.uid = asked->uid < 0 ? node.uid : asked->uid;
    node.gid = asked->gid < 0 ? node.gid : asked->gid;
    return revision_put(revision, placing->path, node, error)
               ? revision_commit(revision, cause, error)
               : -1;
}

static int64_t fail_exists(const char *path, GError **error)
{
    fail(error, ERROR_EXISTS, "/%s already exists", path);
    return -1;
}

int64_t workspace_write_file(Workspace *workspace, const Author *author,
                             const WriteOptions *placing, ByteSource source, void *context,
                             GError **error)
{
    g_autoptr(Revision) revision = revision_new(workspace, author);
    Node node = node_new(NODE_FILE);

    node.size = -1;
    if (!revision_check_right(revision, placing->path, error) ||
        !revision_store(revision, &node, source, context, error) ||
        !revision_begin(revision, error))
        return -1;

    Node before = revision_get(revision, placing->path);
    if (before.kind == NODE_FOLDER || (before.kind != NODE_NONE && !placing->force))
        return fail_exists(placing->path, error);
    if (before.kind == NODE_FILE) {
        node.mode = before.mode;
        node.uid = before.uid;
        node.gid = before.gid;
    }
    return place(revision, placing, node, "write", error);
}

int64_t workspace_make_folder(Workspace *workspace, const Author *author,
                              const WriteOptions *placing, GError **error)
{
    g_autoptr(Revision) revision = revision_new(workspace, author);
    const char *path = placing->path;
    g_autofree char *parent = g_strndup(path, (strrchr(path, '/') ?: path) - path);
    const Version *newest =
        revision_check_right(revision, path, error) ? revision_begin(revision, error) : NULL;

    if (!newest ||
        (!placing->force && !view_find(revision_view(revision), newest, parent, &(Node){0}, error)))
        return -1;

    NodeKind kind = revision_get(revision, path).kind;
    if (kind != NODE_NONE)
        return kind == NODE_FOLDER && placing->force ? newest->number : fail_exists(path, error);
    return place(revision, placing, node_new(NODE_FOLDER), "mkdir", error);
}

int64_t workspace_set_attributes(Workspace *workspace, const Author *author,
                                 const WriteOptions *placing, GError **error)
{
    g_autoptr(Revision) revision = revision_new(workspace, author);
    const Version *newest = revision_begin(revision, error);
    Node node;

    if (!newest || !view_find(revision_view(revision), newest, placing->path, &node, error))
        return -1;
    return place(revision, placing, node, "chmod", error);
}
