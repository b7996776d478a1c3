/* Routes for a workspace's files and versions. None needs a sandbox. */
#include "common/timestamp.h"
#include "daemon/front/api/workspaces.h"
#include "daemon/front/http/body.h"
#include "daemon/front/transfer.h"
#include "daemon/service/mount/branches.h"
#include "daemon/service/workspace/branches.h"
#include "daemon/service/workspace/edits.h"
#include "daemon/service/workspace/names.h"

enum {
    DEFAULT_LOG_LIMIT = 100,
    MAX_LOG_LIMIT = 10 * 1000,
};

typedef struct {
    Target target;
    const char *asked_path, *asked_mode, *branch, *from_branch;
    char *path; /* that, cleaned */
    int64_t version, from, depth, mode;
    LogQuery log;
    ImportOptions importing;

    View *view;
    Version *at; /* `version`, once the view is open */
    Body *body;
} Asked;

static void asked_clear(Asked *asked)
{
    g_clear_pointer(&asked->body, body_close);
    g_clear_pointer(&asked->at, version_free);
    g_clear_pointer(&asked->view, view_close);
    target_clear(&asked->target);
    g_free(asked->path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Asked, asked_clear)

#define ASKED_INIT                      \
    ((Asked){.asked_path = "",          \
             .version = VERSION_NEWEST, \
             .from = -1,                \
             .depth = 1,                \
             .mode = -1,                \
             .log.limit = DEFAULT_LOG_LIMIT})
#define FIELD_PATH FIELD("path", TEXT, Asked, asked_path)
#define FIELD_BRANCH FIELD("branch", TEXT, Asked, branch)
#define FIELD_NUMBER(key, member) FIELD(key, INT, Asked, member), .most = INT32_MAX

static Workspace *find_branch(Context *context, const Asked *asked, const char *reference,
                              GError **error)
{
    return sandboxes_find_branch(context->api->sandboxes, asked->target.workspace,
                                 &asked->target.author, reference, error);
}

/* Once the parameters are read. From here on, the target is the branch if they name one. */
static bool resolve(Context *context, Asked *asked, GError **error)
{
    if (asked->branch) {
        g_autoptr(Workspace) workspace = asked->target.workspace;

        if (!(asked->target.workspace = find_branch(context, asked, asked->branch, error)))
            return false;
    }
    return (asked->path = names_clean_path(asked->asked_path, error));
}

static bool read_query(Context *context, const Field *fields, Asked *asked, GError **error)
{
    return target_find(&asked->target, context, error) &&
           context_read_query(context, fields, asked, error) && resolve(context, asked, error);
}

static bool look(Context *context, const Field *fields, Asked *asked, GError **error)
{
    if (!read_query(context, fields, asked, error))
        return false;
    asked->view = view_open(asked->target.workspace, &asked->target.author);
    return (asked->at = view_version(asked->view, asked->version, error));
}

static bool reply_version(Context *context, int64_t version)
{
    return version >= 0 &&
           request_reply_json(context->request, 200, event_with(NULL, "version", version));
}

bool get_versions(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH},
        {FIELD_PATH},
        {FIELD("task", TEXT, Asked, log.task)},
        {FIELD("step", TEXT, Asked, log.step)},
        {FIELD("sandbox", TEXT, Asked, log.sandbox)},
        {FIELD_NUMBER("before", log.before), .least = 1},
        {FIELD("limit", INT, Asked, log.limit), .least = 1, .most = MAX_LOG_LIMIT},
        {0},
    };
    g_auto(Asked) asked = ASKED_INIT;

    if (!look(context, fields, &asked, error))
        return false;
    asked.log.path = asked.path;

    json_object *log = view_log(asked.view, &asked.log, error);
    return log && request_reply_json(context->request, 200, log);
}

/* All branches have the same objects, so the result is fit for the view of any. */
static Version *load_other(Context *context, const Asked *asked, GError **error)
{
    g_autoptr(Workspace) other = find_branch(context, asked, asked->from_branch, error);
    g_autoptr(View) view = other ? view_open(other, &asked->target.author) : NULL;

    return view ? view_version(view, asked->from < 0 ? VERSION_NEWEST : asked->from, error) : NULL;
}

static Version *load_from(Context *context, const Asked *asked, GError **error)
{
    if (asked->from_branch)
        return load_other(context, asked, error);
    if (asked->from >= 0)
        return view_version(asked->view, asked->from, error);
    if (workspace_branch_id(asked->target.workspace) && asked->version == VERSION_NEWEST)
        return view_version(asked->view, view_start(asked->view), error);
    return view_version_before(asked->view, asked->at, error);
}

static GPtrArray *compare(Context *context, Asked *asked, typeof(view_compare) *how, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH},
                                   {FIELD_PATH},
                                   {FIELD_NUMBER("from", from)},
                                   {FIELD_NUMBER("to", version)},
                                   {FIELD("from_branch", TEXT, Asked, from_branch)},
                                   {0}};

    if (!look(context, fields, asked, error))
        return NULL;

    g_autoptr(Version) from = load_from(context, asked, error);
    return from ? how(asked->view, from, asked->at, asked->path, ANY_DEPTH, error) : NULL;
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
    g_auto(Asked) asked = ASKED_INIT;
    g_autoptr(GPtrArray) differences = compare(context, &asked, view_changes, error);

    return differences && context_reply_list(context, 200, differences, describe_change);
}

bool get_workspace_diff(Context *context, GError **error)
{
    g_auto(Asked) asked = ASKED_INIT;
    g_autoptr(GPtrArray) differences = compare(context, &asked, view_compare, error);
    Download download = {context->request, "text/x-diff"};

    if (!differences)
        return false;
    workspace_emit(
        asked.target.workspace, &asked.target.author, "workspace.compared",
        event_with(event_details("path", asked.path, NULL), "version", asked.at->number));
    return view_write_patch(asked.view, differences, download_write, &download, error) &&
           download_end(&download);
}

bool get_workspace_directory(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH},
                                   {FIELD_PATH},
                                   {FIELD_NUMBER("version", version)},
                                   {FIELD_NUMBER("depth", depth), .least = 1},
                                   {0}};
    g_auto(Asked) asked = ASKED_INIT;

    if (!look(context, fields, &asked, error))
        return false;

    g_autoptr(GPtrArray) entries = view_list(asked.view, asked.at, asked.path, asked.depth, error);
    return context_reply_list(context, 200, entries, describe_entry);
}

bool get_workspace_file(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH}, {FIELD_PATH, .required = true}, {FIELD_NUMBER("version", version)}, {0}};
    g_auto(Asked) asked = ASKED_INIT;
    Download download = {context->request, "application/octet-stream"};

    return look(context, fields, &asked, error) &&
           view_download(asked.view, asked.at, asked.path, download_write, &download, error) &&
           download_end(&download);
}

bool get_workspace_tree(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH}, {FIELD_NUMBER("version", version)}, {0}};
    g_auto(Asked) asked = ASKED_INIT;
    Download download = {context->request, "application/x-tar"};

    return look(context, fields, &asked, error) &&
           view_export_files(asked.view, asked.at, download_write, &download, error) &&
           download_end(&download);
}

bool get_repository(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH}, {0}};
    g_auto(Asked) asked = ASKED_INIT;
    Download download = {context->request, "application/x-tar"};

    return look(context, fields, &asked, error) &&
           view_export_repository(asked.view, request_socket(context->request), download_write,
                                  &download, error) &&
           download_end(&download);
}

static bool begin_upload(Context *context, const Field *fields, Asked *asked, GError **error)
{
    return read_query(context, fields, asked, error) &&
           (asked->body = body_open(context->request, 2 * WORKSPACE_MAX_BYTES, error));
}

bool put_workspace_file(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH},
                                   {FIELD_PATH, .required = true},
                                   {FIELD("mode", TEXT, Asked, asked_mode)},
                                   {0}};
    g_auto(Asked) asked = ASKED_INIT;

    if (!begin_upload(context, fields, &asked, error) ||
        !context_parse_mode(asked.asked_mode, 0777, &asked.mode, error))
        return false;

    WriteOptions placing = {asked.path, {asked.mode, -1, -1}, .force = true};
    return reply_version(context, workspace_write_file(asked.target.workspace, &asked.target.author,
                                                       &placing, body_read, asked.body, error));
}

bool put_workspace_tree(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH},
        {FIELD("delete", BOOL, Asked, importing.deletes)},
        {FIELD("checkout", BOOL, Asked, importing.is_checkout)},
        {0},
    };
    g_auto(Asked) asked = ASKED_INIT;

    return begin_upload(context, fields, &asked, error) &&
           reply_version(context, workspace_import(asked.target.workspace, &asked.target.author,
                                                   asked.importing, body_read, asked.body, error));
}

bool delete_workspace_file(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_BRANCH}, {FIELD_PATH, .required = true}, {0}};
    g_auto(Asked) asked = ASKED_INIT;

    return read_query(context, fields, &asked, error) &&
           reply_version(context, workspace_delete(asked.target.workspace, &asked.target.author,
                                                   asked.path, error));
}

bool post_workspace_rollback(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_BRANCH}, {FIELD_NUMBER("version", version), .required = true}, {FIELD_PATH}, {0}};
    g_auto(Asked) asked = ASKED_INIT;

    return target_find(&asked.target, context, error) &&
           context_read_body(context, fields, &asked, error) && resolve(context, &asked, error) &&
           reply_version(context, workspace_roll_back(asked.target.workspace, &asked.target.author,
                                                      asked.version, asked.path, error));
}
