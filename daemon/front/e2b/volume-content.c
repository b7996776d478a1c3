/* Routes for the files in a volume. Each change is a version. */
#include "common/timestamp.h"
#include "daemon/front/e2b/volumes.h"
#include "daemon/front/http/body.h"
#include "daemon/front/transfer.h"
#include "daemon/service/workspace/edits.h"
#include "daemon/service/workspace/names.h"

enum {
    USUAL_ID = 1000, /* that of `user`, who owns in a sandbox what has no owner of its own */
};

typedef struct {
    Author author;
    Workspace *workspace;
    const char *asked_path;
    char *path; /* that, cleaned */
    WriteOptions placing;
    int64_t depth;

    View *view;
    Version *version;
} Asked;

static void asked_clear(Asked *asked)
{
    g_clear_pointer(&asked->version, version_free);
    g_clear_pointer(&asked->view, view_close);
    g_clear_pointer(&asked->workspace, workspace_unref);
    g_free(asked->path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Asked, asked_clear)

#define FIELD_PATH FIELD("path", TEXT, Asked, asked_path), .required = true

static const Field path_fields[] = {{FIELD_PATH}, {0}};

/* An update's body takes only the last three. */
static const Field placing_fields[] = {
    {FIELD_PATH},
    {FIELD("force", BOOL, Asked, placing.force)},
    {FIELD("uid", INT, Asked, placing.attributes.uid), .most = INT32_MAX},
    {FIELD("gid", INT, Asked, placing.attributes.gid), .most = INT32_MAX},
    {FIELD("mode", INT, Asked, placing.attributes.mode), .most = UINT32_MAX},
    {0},
};

static bool read_query(E2bContext *context, const Field *fields, Asked *asked, GError **error)
{
    asked->placing.attributes = ATTRIBUTES_UNCHANGED;
    return e2b_admit_to_volume(context, error) &&
           (asked->workspace = e2b_find_volume(context, &asked->author, error)) &&
           e2b_read_query(context, fields, asked, error) &&
           (asked->placing.path = asked->path = names_clean_path(asked->asked_path, error));
}

static bool look(Asked *asked, int64_t version, GError **error)
{
    asked->view = view_open(asked->workspace, &asked->author);
    return (asked->version = view_version(asked->view, version, error));
}

static json_object *describe(View *view, const char *path, const Node *node)
{
    g_autofree char *absolute = g_strconcat("/", path, NULL);
    g_autofree char *target = node->kind == NODE_SYMLINK ? view_target(view, node, NULL) : NULL;
    json_object *entry = event_details("name", *path ? basename(path) : "/", "type",
                                       node_type(node), "path", absolute, "target", target, NULL);
    int64_t time = MAX(node->modified_ns / (1000 * 1000), 1);

    message_set_int(entry, "size", node->size);
    message_set_int(entry, "mode", node->mode);
    message_set_int(entry, "uid", node->uid == NODE_NO_OWNER ? USUAL_ID : node->uid);
    message_set_int(entry, "gid", node->gid == NODE_NO_OWNER ? USUAL_ID : node->gid);
    timestamp_set(entry, "atime", time);
    timestamp_set(entry, "mtime", time);
    timestamp_set(entry, "ctime", time);
    return entry;
}

static bool reply_entry(E2bContext *context, unsigned status, Asked *asked, int64_t version,
                        GError **error)
{
    Node node;

    return look(asked, version, error) &&
           view_find(asked->view, asked->version, asked->path, &node, error) &&
           request_reply_json(context->request, status, describe(asked->view, asked->path, &node));
}

bool e2b_volume_stat(E2bContext *context, GError **error)
{
    g_auto(Asked) asked = {0};

    return read_query(context, path_fields, &asked, error) &&
           reply_entry(context, 200, &asked, VERSION_NEWEST, error);
}

bool e2b_volume_update(E2bContext *context, GError **error)
{
    g_auto(Asked) asked = {0};

    if (!read_query(context, path_fields, &asked, error) ||
        !e2b_read_body(context, placing_fields + 2, &asked, error))
        return false;

    int64_t version =
        workspace_set_attributes(asked.workspace, &asked.author, &asked.placing, error);
    return version >= 0 && reply_entry(context, 200, &asked, version, error);
}

bool e2b_volume_remove(E2bContext *context, GError **error)
{
    g_auto(Asked) asked = {0};

    return read_query(context, path_fields, &asked, error) &&
           workspace_delete(asked.workspace, &asked.author, asked.path, error) >= 0 &&
           request_reply_empty(context->request, 204);
}

bool e2b_volume_list(E2bContext *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_PATH}, {FIELD("depth", INT, Asked, depth), .most = INT32_MAX}, {0}};
    g_auto(Asked) asked = {0};

    if (!read_query(context, fields, &asked, error) || !look(&asked, VERSION_NEWEST, error))
        return false;

    g_autoptr(GPtrArray) entries =
        view_list(asked.view, asked.version, asked.path, asked.depth ?: 1, error);
    if (!entries)
        return false;

    json_object *list = json_object_new_array();
    for (guint i = 0; i < entries->len; i++) {
        const Difference *entry = entries->pdata[i];

        json_object_array_add(list, describe(asked.view, entry->name, &entry->after));
    }
    return request_reply_json(context->request, 200, list);
}

bool e2b_volume_mkdir(E2bContext *context, GError **error)
{
    g_auto(Asked) asked = {0};

    if (!read_query(context, placing_fields, &asked, error))
        return false;

    int64_t version = workspace_make_folder(asked.workspace, &asked.author, &asked.placing, error);
    return version >= 0 && reply_entry(context, 201, &asked, version, error);
}

bool e2b_volume_read(E2bContext *context, GError **error)
{
    g_auto(Asked) asked = {0};
    Download download = {context->request, "application/octet-stream"};

    return read_query(context, path_fields, &asked, error) && look(&asked, VERSION_NEWEST, error) &&
           view_download(asked.view, asked.version, asked.path, download_write, &download, error) &&
           download_end(&download);
}

bool e2b_volume_write(E2bContext *context, GError **error)
{
    g_auto(Asked) asked = {0};

    if (!read_query(context, placing_fields, &asked, error))
        return false;

    g_autoptr(Body) body = body_open(context->request, WORKSPACE_MAX_BYTES, error);
    int64_t version = body ? workspace_write_file(asked.workspace, &asked.author, &asked.placing,
                                                  body_read, body, error)
                           : -1;
    return version >= 0 && reply_entry(context, 201, &asked, version, error);
}
