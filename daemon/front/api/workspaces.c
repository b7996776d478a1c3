/* Routes for workspaces themselves: creating and removing them, and their limits and grants. */
#include "common/timestamp.h"
#include "daemon/front/api/routes.h"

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
    g_autoptr(WorkspaceRow) row = workspace_copy_row(workspace);
    g_autoptr(View) view = view_open(workspace, &context->author);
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
    json_object_object_add(reply, "grants", describe_grants(workspace, row, &context->author));
    return reply;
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
    Parameters asked = {0};

    if (!context_read_body(context, creation_fields, &asked, error) ||
        (asked.tenant && !check_tenant(context, asked.tenant, error)))
        return false;

    context->workspace =
        workspaces_create(context_workspaces(context), &context->author,
                          asked.tenant ?: context->scope, asked.name, asked.limits, error);
    return context->workspace && context_reply(context, 201, describe(context, context->workspace));
}

bool get_workspaces(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) list = workspaces_list(context_workspaces(context), &context->author);

    return context_reply_list(context, 200, list, describe);
}

bool get_workspace(Context *context, GError **error G_GNUC_UNUSED)
{
    return context_reply(context, 200, describe(context, context->workspace));
}

bool delete_workspace(Context *context, GError **error)
{
    return workspace_remove(context->workspace, &context->author, error) &&
           context_reply_empty(context);
}

bool post_workspace_limits(Context *context, GError **error)
{
    Parameters asked = {0};

    return context_read_body(context, creation_fields + 2, &asked, error) &&
           workspace_set_limits(context->workspace, &context->author, asked.limits, error) &&
           get_workspace(context, error);
}

/* The operator's own workspaces may be granted to any key, and a tenant's to its own. */
static bool check_grantee(const Context *context, const char *key, GError **error)
{
    g_autoptr(WorkspaceRow) row = workspace_copy_row(context->workspace);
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
    Parameters asked = {.pattern = "**"};

    return context_read_body(context, fields, &asked, error) &&
           workspace_check_admin(context->workspace, &context->author, error) &&
           check_grantee(context, asked.key, error) &&
           workspace_grant(context->workspace, &context->author, asked.key, asked.right,
                           asked.pattern, error) &&
           context_reply_empty(context);
}

bool delete_grant(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("key", TEXT, Parameters, key), .required = true},
        {FIELD("pattern", TEXT, Parameters, pattern)},
        {0},
    };
    Parameters asked = {0};

    return context_read_query(context, fields, &asked, error) &&
           workspace_revoke(context->workspace, &context->author, asked.key, asked.pattern,
                            error) &&
           context_reply_empty(context);
}

bool post_prune(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("keep", INT, Parameters, kept.count), .least = 1, .most = INT32_MAX},
        {FIELD("older_than_ms", INT, Parameters, kept.age_ms), .least = 1, .most = INT64_MAX / 2},
        {0},
    };
    Parameters asked = {0};
    PruneResult pruned = {0};

    if (!context_read_body(context, fields, &asked, error))
        return false;
    if (!asked.kept.count && !asked.kept.age_ms)
        return fail(error, ERROR_INVALID,
                    "say which versions stay: 'keep', 'older_than_ms' or both");
    return workspace_prune(context->workspace, &context->author, asked.kept, &pruned, error) &&
           context_reply(context, 200, prune_result_describe(&pruned));
}

bool post_save(Context *context, GError **error)
{
    return context_begin_session(context, error) &&
           context_reply(context, 200, mounts_save(context->session, error));
}
