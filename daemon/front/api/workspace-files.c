/* Routes for a workspace's files and versions. None needs a sandbox. */
#include "common/timestamp.h"
#include "daemon/front/api/routes.h"
#include "daemon/front/http/body.h"
#include "daemon/front/transfer.h"
#include "daemon/service/mount/branches.h"
#include "daemon/service/workspace/branches.h"
#include "daemon/service/workspace/edits.h"
#include "daemon/service/workspace/names.h"

#define MAX_UPLOAD_BYTES (2 * WORKSPACE_MAX_BYTES)

enum {
    DEFAULT_LOG_LIMIT = 100,
    MAX_LOG_LIMIT = 10 * 1000,
};

typedef struct {
    const char *path, *mode, *branch, *from_branch;
    int64_t version, from, depth;
    LogQuery log;
    ImportOptions import;
} Parameters;

static const Parameters defaults = {
    .path = "", .version = VERSION_NEWEST, .from = -1, .depth = 1, .log.limit = DEFAULT_LOG_LIMIT};

#define FIELD_PATH FIELD("path", TEXT, Parameters, path)
#define FIELD_BRANCH FIELD("branch", TEXT, Parameters, branch)
#define FIELD_NUMBER(key, member) FIELD(key, INT, Parameters, member), .most = INT32_MAX

static Workspace *find_branch(Context *context, const char *reference, GError **error)
{
    return sandboxes_find_branch(context->api->sandboxes, context->workspace, &context->author,
                                 reference, error);
}

/* Cleans the path. If the parameters name a branch, that replaces the context's workspace. */
static bool resolve(Context *context, Parameters *asked, GError **error)
{
    if (asked->branch) {
        g_autoptr(Workspace) workspace = context->workspace;

        if (!(context->workspace = find_branch(context, asked->branch, error)))
            return false;
    }
    return (context->path = names_clean_path(asked->path, error));
}

static bool read_query(Context *context, const Field *fields, Parameters *asked, GError **error)
{
    return context_read_query(context, fields, asked, error) && resolve(context, asked, error);
}

static bool open_version(Context *context, const Field *fields, Parameters *asked, GError **error)
{
    return read_query(context, fields, asked, error) &&
           context_open_version(context, asked->version, error);
}

static bool reply_version(Context *context, int64_t version)
{
    return version >= 0 && context_reply(context, 200, event_with(NULL, "version", version));
}

bool get_versions(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH},
        {FIELD_PATH},
        {FIELD("task", TEXT, Parameters, log.task)},
        {FIELD("step", TEXT, Parameters, log.step)},
        {FIELD("sandbox", TEXT, Parameters, log.sandbox)},
        {FIELD_NUMBER("before", log.before), .least = 1},
        {FIELD("limit", INT, Parameters, log.limit), .least = 1, .most = MAX_LOG_LIMIT},
        {0},
    };
    Parameters asked = defaults;

    if (!open_version(context, fields, &asked, error))
        return false;
    asked.log.path = context->path;
    return context_reply(context, 200, view_log(context->view, &asked.log, error));
}

/* All branches have the same objects, so the result is fit for the view of any. */
static Version *load_other(Context *context, const Parameters *asked, GError **error)
{
    g_autoptr(Workspace) other = find_branch(context, asked->from_branch, error);
    g_autoptr(View) view = other ? view_open(other, &context->author) : NULL;

    return view ? view_version(view, asked->from < 0 ? VERSION_NEWEST : asked->from, error) : NULL;
}

static Version *load_from(Context *context, const Parameters *asked, GError **error)
{
    if (asked->from_branch)
        return load_other(context, asked, error);
    if (asked->from >= 0)
        return view_version(context->view, asked->from, error);
    if (workspace_branch_id(context->workspace) && asked->version == VERSION_NEWEST)
        return view_version(context->view, view_start(context->view), error);
    return view_version_before(context->view, context->version, error);
}

static GPtrArray *compare(Context *context, typeof(view_compare) *method, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH},
                                   {FIELD_PATH},
                                   {FIELD_NUMBER("from", from)},
                                   {FIELD_NUMBER("to", version)},
                                   {FIELD("from_branch", TEXT, Parameters, from_branch)},
                                   {0}};
    Parameters asked = defaults;

    if (!open_version(context, fields, &asked, error))
        return NULL;

    g_autoptr(Version) from = load_from(context, &asked, error);
    return from ? method(context->view, from, context->version, context->path, ANY_DEPTH, error)
                : NULL;
}

static json_object *describe_entry(Context *context G_GNUC_UNUSED, void *item)
{
    const Difference *entry = item;
    const Node *node = entry->after.kind == NODE_NONE ? &entry->before : &entry->after;
    json_object *reply = event_details("path", entry->name, "type", node_type(node), NULL);

    message_set_int(reply, "size", node->size);
    message_set_int(reply, "mode", node->mode);
    timestamp_set(reply, "modified_at", node->modified_ns / (1000 * 1000));
    return reply;
}

static json_object *describe_change(Context *context, void *difference)
{
    json_object *reply = describe_entry(context, difference);

    message_set_string(reply, "change", difference_verb(difference));
    return reply;
}

bool get_workspace_changes(Context *context, GError **error)
{
    g_autoptr(GPtrArray) differences = compare(context, view_changes, error);

    return context_reply_list(context, 200, differences, describe_change);
}

bool get_workspace_diff(Context *context, GError **error)
{
    g_autoptr(GPtrArray) differences = compare(context, view_compare, error);
    Download download = {context->request, "text/x-diff"};

    if (!differences)
        return false;
    workspace_emit(context->workspace, &context->author, "workspace.compared",
                   event_with(event_details("path", context->path, NULL), "version",
                              context->version->number));
    return view_write_patch(context->view, differences, download_write, &download, error) &&
           download_end(&download);
}

bool get_workspace_directory(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH},
                                   {FIELD_PATH},
                                   {FIELD_NUMBER("version", version)},
                                   {FIELD_NUMBER("depth", depth), .least = 1},
                                   {0}};
    Parameters asked = defaults;

    if (!open_version(context, fields, &asked, error))
        return false;

    g_autoptr(GPtrArray) entries =
        view_list(context->view, context->version, context->path, asked.depth, error);
    return context_reply_list(context, 200, entries, describe_entry);
}

bool get_workspace_file(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH}, {FIELD_PATH, .required = true}, {FIELD_NUMBER("version", version)}, {0}};
    Parameters asked = defaults;
    Download download = {context->request, "application/octet-stream"};

    return open_version(context, fields, &asked, error) &&
           view_download(context->view, context->version, context->path, download_write, &download,
                         error) &&
           download_end(&download);
}

bool get_workspace_tree(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH}, {FIELD_NUMBER("version", version)}, {0}};
    Parameters asked = defaults;
    Download download = {context->request, "application/x-tar"};

    return open_version(context, fields, &asked, error) &&
           view_export_files(context->view, context->version, download_write, &download, error) &&
           download_end(&download);
}

bool get_repository(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH}, {0}};
    Parameters asked = defaults;
    Download download = {context->request, "application/x-tar"};

    return open_version(context, fields, &asked, error) &&
           view_export_repository(context->view, request_socket(context->request), download_write,
                                  &download, error) &&
           download_end(&download);
}

bool put_workspace_file(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH},
                                   {FIELD_PATH, .required = true},
                                   {FIELD("mode", TEXT, Parameters, mode)},
                                   {0}};
    Parameters asked = defaults;
    int64_t mode = -1;
    g_autoptr(Body) body = NULL;

    if (!read_query(context, fields, &asked, error) ||
        !(body = body_open(context->request, MAX_UPLOAD_BYTES, error)) ||
        !context_parse_mode(asked.mode, 0777, &mode, error))
        return false;

    WriteOptions options = {context->path, {mode, -1, -1}, .force = true};
    return reply_version(context, workspace_write_file(context->workspace, &context->author,
                                                       &options, body_read, body, error));
}

bool put_workspace_tree(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH},
        {FIELD("delete", BOOL, Parameters, import.deletes)},
        {FIELD("checkout", BOOL, Parameters, import.is_checkout)},
        {0},
    };
    Parameters asked = defaults;
    g_autoptr(Body) body = NULL;

    return read_query(context, fields, &asked, error) &&
           (body = body_open(context->request, MAX_UPLOAD_BYTES, error)) &&
           reply_version(context, workspace_import(context->workspace, &context->author,
                                                   asked.import, body_read, body, error));
}

bool delete_workspace_file(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH}, {FIELD_PATH, .required = true}, {0}};
    Parameters asked = defaults;

    return read_query(context, fields, &asked, error) &&
           reply_version(context, workspace_delete(context->workspace, &context->author,
                                                   context->path, error));
}

bool post_workspace_rollback(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH}, {FIELD_NUMBER("version", version), .required = true}, {FIELD_PATH}, {0}};
    Parameters asked = defaults;

    return context_read_body(context, fields, &asked, error) && resolve(context, &asked, error) &&
           reply_version(context, workspace_roll_back(context->workspace, &context->author,
                                                      asked.version, context->path, error));
}
