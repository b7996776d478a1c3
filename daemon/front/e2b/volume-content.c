/* Routes for the files in a volume. Each change is a version. */
#include "common/timestamp.h"
#include "daemon/front/e2b/routes.h"
#include "daemon/front/http/body.h"
#include "daemon/front/transfer.h"
#include "daemon/service/workspace/edits.h"
#include "daemon/service/workspace/names.h"

enum {
    /* That of `user`, who in a sandbox owns the files that have no owner. */
    DEFAULT_OWNER_ID = 1000
};

typedef struct {
    const char *path;
    WriteOptions options;
    int64_t depth;
} Parameters;

#define FIELD_PATH FIELD("path", TEXT, Parameters, path), .required = true

static const Field path_fields[] = {{FIELD_PATH}, {0}};

/* An update's body takes only the last three. */
static const Field write_fields[] = {
    {FIELD_PATH},
    {FIELD("force", BOOL, Parameters, options.force)},
    {FIELD("uid", INT, Parameters, options.attributes.uid), .most = INT32_MAX},
    {FIELD("gid", INT, Parameters, options.attributes.gid), .most = INT32_MAX},
    {FIELD("mode", INT, Parameters, options.attributes.mode), .most = UINT32_MAX},
    {0},
};

static bool read_query(Context *context, const Field *fields, Parameters *asked, GError **error)
{
    asked->options.attributes = ATTRIBUTES_UNCHANGED;
    return e2b_find_volume(context, error) && context_read_query(context, fields, asked, error) &&
           (asked->options.path = context->path = names_clean_path(asked->path, error));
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
    message_set_int(entry, "uid", node->uid == NODE_NO_OWNER ? DEFAULT_OWNER_ID : node->uid);
    message_set_int(entry, "gid", node->gid == NODE_NO_OWNER ? DEFAULT_OWNER_ID : node->gid);
    timestamp_set(entry, "atime", time);
    timestamp_set(entry, "mtime", time);
    timestamp_set(entry, "ctime", time);
    return entry;
}

static json_object *describe_listed(Context *context, void *item)
{
    const Difference *entry = item;

    return describe(context->view, entry->name, &entry->after);
}

static bool reply_entry(Context *context, unsigned status, int64_t version, GError **error)
{
    Node node;

    return context_open_version(context, version, error) &&
           view_find(context->view, context->version, context->path, &node, error) &&
           context_reply(context, status, describe(context->view, context->path, &node));
}

bool e2b_volume_stat(Context *context, GError **error)
{
    Parameters asked = {0};

    return read_query(context, path_fields, &asked, error) &&
           reply_entry(context, 200, VERSION_NEWEST, error);
}

bool e2b_volume_update(Context *context, GError **error)
{
    Parameters asked = {0};

    if (!read_query(context, path_fields, &asked, error) ||
        !context_read_body(context, write_fields + 2, &asked, error))
        return false;

    int64_t version =
        workspace_set_attributes(context->workspace, &context->author, &asked.options, error);
    return version >= 0 && reply_entry(context, 200, version, error);
}

bool e2b_volume_remove(Context *context, GError **error)
{
    Parameters asked = {0};

    return read_query(context, path_fields, &asked, error) &&
           workspace_delete(context->workspace, &context->author, context->path, error) >= 0 &&
           context_reply_empty(context);
}

bool e2b_volume_list(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_PATH}, {FIELD("depth", INT, Parameters, depth), .most = INT32_MAX}, {0}};
    Parameters asked = {0};

    if (!read_query(context, fields, &asked, error) ||
        !context_open_version(context, VERSION_NEWEST, error))
        return false;

    g_autoptr(GPtrArray) entries =
        view_list(context->view, context->version, context->path, asked.depth ?: 1, error);
    return context_reply_list(context, 200, entries, describe_listed);
}

bool e2b_volume_mkdir(Context *context, GError **error)
{
    Parameters asked = {0};

    if (!read_query(context, write_fields, &asked, error))
        return false;

    int64_t version =
        workspace_make_folder(context->workspace, &context->author, &asked.options, error);
    return version >= 0 && reply_entry(context, 201, version, error);
}

bool e2b_volume_read(Context *context, GError **error)
{
    Parameters asked = {0};
    Download download = {context->request, "application/octet-stream"};

    return read_query(context, path_fields, &asked, error) &&
           context_open_version(context, VERSION_NEWEST, error) &&
           view_download(context->view, context->version, context->path, download_write, &download,
                         error) &&
           download_end(&download);
}

bool e2b_volume_write(Context *context, GError **error)
{
    Parameters asked = {0};

    if (!read_query(context, write_fields, &asked, error))
        return false;

    g_autoptr(Body) body = body_open(context->request, WORKSPACE_MAX_BYTES, error);
    int64_t version = body ? workspace_write_file(context->workspace, &context->author,
                                                  &asked.options, body_read, body, error)
                           : -1;
    return version >= 0 && reply_entry(context, 201, version, error);
}
