/* Routes for workspaces themselves: making them, their limits, their grants and their end. */
#include "daemon/front/api/workspaces.h"

#include "common/timestamp.h"
#include "daemon/service/workspace/view.h"

Author author_of(const Context *context)
{
    return (Author){.tenant = context->scope, .actor = context->actor};
}

bool target_find(Target *target, Context *context, GError **error)
{
    target->author = author_of(context);
    target->workspace = workspaces_find(sandboxes_workspaces(context->api->sandboxes),
                                        &target->author, context->segments[0], error);
    return target->workspace != NULL;
}

void target_clear(Target *target)
{
    g_clear_pointer(&target->workspace, workspace_unref);
}

/* Others' patterns may name what is hidden from a key. */
static json_object *describe_grants(Workspace *workspace, const WorkspaceRow *row,
                                    const Author *caller)
{
    json_object *grants = json_tokener_parse(row->grants);

    if (workspace_check_admin(workspace, caller, NULL))
        return grants;
    for (size_t i = json_object_array_length(grants); i-- > 0;)
        if (!g_str_equal(message_string(json_object_array_get_idx(grants, i), "key", ""),
                         caller->actor.key))
            json_object_array_del_idx(grants, i, 1);
    return grants;
}

static json_object *describe(Context *context, void *workspace)
{
    Author caller = author_of(context);
    g_autoptr(WorkspaceRow) row = workspace_copy_row(workspace);
    g_autoptr(View) view = view_open(workspace, &caller);
    g_autoptr(Version) newest = view_version(view, VERSION_NEWEST, NULL);
    json_object *reply = event_details("id", row->id, "tenant", *row->tenant ? row->tenant : NULL,
                                       "name", row->name, NULL);

    if (newest) {
        message_set_int(reply, "version", newest->number);
        message_set_int(reply, "oldest_version", MIN(view_oldest(view), newest->number));
        message_set_int(reply, "bytes", newest->bytes);
        message_set_int(reply, "files", newest->files);
        timestamp_set(reply, "changed_at", newest->time_ms);
    }
    message_set_int(reply, "max_bytes", row->max_bytes);
    message_set_int(reply, "max_files", row->max_files);
    message_set_int(reply, "stored_bytes", workspace_stored_bytes(workspace));
    timestamp_set(reply, "created_at", row->created_at);
    json_object_object_add(reply, "grants", describe_grants(workspace, row, &caller));
    return reply;
}

static bool reply_workspace(Context *context, unsigned status, Workspace *workspace)
{
    return workspace && request_reply_json(context->request, status, describe(context, workspace));
}

typedef struct {
    const char *name, *tenant, *key, *pattern;
    WorkspaceLimits limits;
    Retention kept;
    int right;
} Parameters;

/* A change of limits takes only the last two. */
static const Field creation_fields[] = {
    {FIELD("name", TEXT, Parameters, name), .required = true},
    {FIELD("tenant", TEXT, Parameters, tenant)},
    {FIELD("max_bytes", INT, Parameters, limits.bytes), .least = 1, .most = WORKSPACE_MAX_BYTES},
    {FIELD("max_files", INT, Parameters, limits.files), .least = 1, .most = WORKSPACE_MAX_FILES},
    {0},
};

static bool check_tenant(const Context *context, const char *tenant, GError **error)
{
    if (context->scope)
        return g_str_equal(tenant, context->scope) ||
               fail(error, ERROR_DENIED, "only the operator may make a workspace for another");

    g_autoptr(TenantRow) row = tenants_find(context->api->tenants, tenant, error);
    return row != NULL;
}

bool post_workspace(Context *context, GError **error)
{
    Author author = author_of(context);
    Parameters asked = {0};

    if (!context_read_body(context, creation_fields, &asked, error) ||
        (asked.tenant && !check_tenant(context, asked.tenant, error)))
        return false;

    g_autoptr(Workspace) workspace =
        workspaces_create(sandboxes_workspaces(context->api->sandboxes), &author,
                          asked.tenant ?: context->scope, asked.name, asked.limits, error);
    return reply_workspace(context, 201, workspace);
}

bool get_workspaces(Context *context, GError **error G_GNUC_UNUSED)
{
    Author caller = author_of(context);
    g_autoptr(GPtrArray) list =
        workspaces_list(sandboxes_workspaces(context->api->sandboxes), &caller);

    return context_reply_list(context, 200, list, describe);
}

bool get_workspace(Context *context, GError **error)
{
    g_auto(Target) target = {0};

    return target_find(&target, context, error) && reply_workspace(context, 200, target.workspace);
}

bool delete_workspace(Context *context, GError **error)
{
    g_auto(Target) target = {0};

    return target_find(&target, context, error) &&
           workspace_remove(target.workspace, &target.author, error) &&
           request_reply_empty(context->request, 204);
}

bool post_workspace_limits(Context *context, GError **error)
{
    g_auto(Target) target = {0};
    Parameters asked = {0};

    return target_find(&target, context, error) &&
           context_read_body(context, creation_fields + 2, &asked, error) &&
           workspace_set_limits(target.workspace, &target.author, asked.limits, error) &&
           reply_workspace(context, 200, target.workspace);
}

/* The operator's own workspaces may be granted to any key, and a tenant's to its own. */
static bool check_grantee(const Context *context, Workspace *workspace, const char *key,
                          GError **error)
{
    g_autoptr(WorkspaceRow) row = workspace_copy_row(workspace);
    g_autoptr(GPtrArray) keys = tenants_list_keys(context->api->tenants, error);

    for (guint i = 0; keys && i < keys->len; i++) {
        const KeyRow *known = keys->pdata[i];

        if (g_str_equal(known->id, key) &&
            (!*row->tenant || g_str_equal(known->tenant, row->tenant)))
            return true;
    }
    return keys && fail(error, ERROR_NOT_FOUND, "%s has no key with the id '%.12s'",
                        *row->tenant ? "the workspace's tenant" : "this host", key);
}

bool post_grant(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("key", TEXT, Parameters, key), .required = true},
        {FIELD("access", CHOICE, Parameters, right), .choices = right_names, .required = true},
        {FIELD("pattern", TEXT, Parameters, pattern)},
        {0},
    };
    g_auto(Target) target = {0};
    Parameters asked = {.pattern = "**"};

    return target_find(&target, context, error) &&
           context_read_body(context, fields, &asked, error) &&
           workspace_check_admin(target.workspace, &target.author, error) &&
           check_grantee(context, target.workspace, asked.key, error) &&
           workspace_grant(target.workspace, &target.author, asked.key, asked.right, asked.pattern,
                           error) &&
           request_reply_empty(context->request, 204);
}

bool delete_grant(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("key", TEXT, Parameters, key), .required = true},
        {FIELD("pattern", TEXT, Parameters, pattern)},
        {0},
    };
    g_auto(Target) target = {0};
    Parameters asked = {0};

    return target_find(&target, context, error) &&
           context_read_query(context, fields, &asked, error) &&
           workspace_revoke(target.workspace, &target.author, asked.key, asked.pattern, error) &&
           request_reply_empty(context->request, 204);
}

bool post_prune(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("keep", INT, Parameters, kept.count), .least = 1, .most = INT32_MAX},
        {FIELD("older_than_ms", INT, Parameters, kept.age_ms), .least = 1, .most = INT64_MAX / 2},
        {0},
    };
    g_auto(Target) target = {0};
    Parameters asked = {0};
    PruneResult pruned = {0};

    if (!target_find(&target, context, error) || !context_read_body(context, fields, &asked, error))
        return false;
    if (!asked.kept.count && !asked.kept.age_ms)
        return fail(error, ERROR_INVALID,
                    "say which versions stay: 'keep', 'older_than_ms' or both");
    return workspace_prune(target.workspace, &target.author, asked.kept, &pruned, error) &&
           request_reply_json(context->request, 200, prune_result_describe(&pruned));
}

bool post_save(Context *context, GError **error)
{
    json_object *reply =
        context_visit(context, error) ? mounts_save(context->session, error) : NULL;

    return reply && request_reply_json(context->request, 200, reply);
}
