/* Routes for volumes themselves, and the tokens that open them. */
#include "daemon/front/e2b/routes.h"

/* KEY.TENANT.SIGNATURE, of which only the tenant's name can hold a dot. */
static char *make_token(Workspace *workspace, const char *key, const char *tenant)
{
    g_autoptr(WorkspaceRow) row = workspace_copy_row(workspace);
    g_autofree char *claim = g_strconcat(key, ".", tenant, NULL);
    g_autofree char *signature = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)row->secret, strlen(row->secret), claim, -1);

    return g_strconcat(claim, ".", signature, NULL);
}

bool e2b_check_volume_token(Context *context, GError **error)
{
    Request *request = context->request;
    const char *token = request_api_key(request) ?: "";
    const char *first = strchr(token, '.'), *last = strrchr(token, '.');
    g_autofree char *key = first < last ? g_strndup(token, first - token) : NULL;
    g_autofree char *tenant = key ? g_strndup(first + 1, last - first - 1) : NULL;
    g_autoptr(Workspace) workspace =
        key ? workspaces_find(context_workspaces(context), &(Author){0}, context->segments[0], NULL)
            : NULL;
    g_autofree char *expected = workspace ? make_token(workspace, key, tenant) : NULL;

    if (!expected || !secret_equal(expected, token) ||
        !tenants_have_key(context->api->tenants, key))
        return fail(error, ERROR_UNAUTHORIZED,
                    "the token opens no such volume, or its key has been revoked");
    return context_set_key_use(context,
                               tenants_admit_token(context->api->tenants, key, request, error));
}

bool e2b_find_volume(Context *context, GError **error)
{
    const char *id = context->segments[0];

    context->workspace = workspaces_find(context_workspaces(context), &context->author, id, NULL);
    return (context->workspace && g_str_equal(workspace_id(context->workspace), id)) ||
           fail(error, ERROR_NOT_FOUND, "there is no such volume");
}

static json_object *describe(Context *context G_GNUC_UNUSED, void *workspace)
{
    return event_details("volumeID", workspace_id(workspace), "name", workspace_name(workspace),
                         NULL);
}

static bool reply_with_token(Context *context, unsigned status)
{
    g_autofree char *token = make_token(context->workspace, context->actor.key, context->scope);
    json_object *reply = describe(context, context->workspace);

    message_set_string(reply, "token", token);
    return context_reply(context, status, reply);
}

bool e2b_create_volume(Context *context, GError **error)
{
    static const Field fields[] = {{"name", .type = FIELD_TEXT, .required = true}, {0}};
    const char *name = NULL;

    if (!context_read_body(context, fields, &name, error))
        return false;
    context->workspace = workspaces_create(context_workspaces(context), &context->author,
                                           context->scope, name, (WorkspaceLimits){0}, error);
    return context->workspace && reply_with_token(context, 201);
}

bool e2b_list_volumes(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) all = workspaces_list(context_workspaces(context), &context->author);

    return context_reply_list(context, 200, all, describe);
}

bool e2b_get_volume(Context *context, GError **error)
{
    return e2b_find_volume(context, error) && reply_with_token(context, 200);
}

bool e2b_delete_volume(Context *context, GError **error)
{
    return e2b_find_volume(context, error) &&
           workspace_remove(context->workspace, &context->author, error) &&
           context_reply_empty(context);
}
