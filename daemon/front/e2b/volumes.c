/* Routes for volumes themselves, and the tokens that open them. */
#include "daemon/front/e2b/volumes.h"

static Workspaces *workspaces_of(const E2bContext *context)
{
    return sandboxes_workspaces(context->api->sandboxes);
}

static Author caller_of(const E2bContext *context)
{
    return (Author){.tenant = e2b_tenant(context), .actor = context->actor};
}

/* KEY.TENANT.SIGNATURE, of which only the tenant's name can hold a dot. */
static char *make_token(Workspace *workspace, const char *key, const char *tenant)
{
    g_autoptr(WorkspaceRow) row = workspace_copy_row(workspace);
    g_autofree char *claim = g_strconcat(key, ".", tenant, NULL);
    g_autofree char *signature = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)row->secret, strlen(row->secret), claim, -1);

    return g_strconcat(claim, ".", signature, NULL);
}

bool e2b_admit_to_volume(E2bContext *context, GError **error)
{
    Request *request = context->request;
    const char *token = request_api_key(request) ?: "";
    const char *first = strchr(token, '.'), *last = strrchr(token, '.');
    g_autofree char *key = first < last ? g_strndup(token, first - token) : NULL;
    g_autofree char *tenant = key ? g_strndup(first + 1, last - first - 1) : NULL;
    g_autoptr(Workspace) workspace =
        key ? workspaces_find(workspaces_of(context), &(Author){0}, context->segments[0], NULL)
            : NULL;
    g_autofree char *expected = workspace ? make_token(workspace, key, tenant) : NULL;

    if (!expected || !secret_equal(expected, token) ||
        !tenants_have_key(context->api->tenants, key))
        return fail(error, ERROR_UNAUTHORIZED,
                    "the token opens no such volume, or its key has been revoked");
    actor_complete(&context->actor, key, NULL, NULL);
    return actor_label(&context->actor, request_header(request, HEADER_TASK),
                       request_header(request, HEADER_STEP), error) &&
           (context->pass = tenants_admit_token(context->api->tenants, key, request, error));
}

Workspace *e2b_find_volume(const E2bContext *context, Author *caller, GError **error)
{
    const char *id = context->segments[0];

    *caller = caller_of(context);

    g_autoptr(Workspace) workspace = workspaces_find(workspaces_of(context), caller, id, NULL);
    if (workspace && g_str_equal(workspace_id(workspace), id))
        return g_steal_pointer(&workspace);
    fail(error, ERROR_NOT_FOUND, "there is no such volume");
    return NULL;
}

static json_object *describe(const Workspace *workspace)
{
    return event_details("volumeID", workspace_id(workspace), "name", workspace_name(workspace),
                         NULL);
}

static bool reply_with_token(E2bContext *context, unsigned status, Workspace *workspace)
{
    if (!workspace)
        return false;

    g_autofree char *token = make_token(workspace, context->actor.key, e2b_tenant(context));
    json_object *reply = describe(workspace);
    message_set_string(reply, "token", token);
    return request_reply_json(context->request, status, reply);
}

typedef struct {
    const char *name;
} Naming;

bool e2b_create_volume(E2bContext *context, GError **error)
{
    static const Field fields[] = {{FIELD("name", TEXT, Naming, name), .required = true}, {0}};
    Author author = caller_of(context);
    Naming naming = {0};

    if (!e2b_read_body(context, fields, &naming, error))
        return false;

    g_autoptr(Workspace) workspace = workspaces_create(
        workspaces_of(context), &author, author.tenant, naming.name, (WorkspaceLimits){0}, error);
    return reply_with_token(context, 201, workspace);
}

bool e2b_list_volumes(E2bContext *context, GError **error G_GNUC_UNUSED)
{
    Author caller = caller_of(context);
    g_autoptr(GPtrArray) all = workspaces_list(workspaces_of(context), &caller);
    json_object *list = json_object_new_array();

    for (guint i = 0; i < all->len; i++)
        json_object_array_add(list, describe(all->pdata[i]));
    return request_reply_json(context->request, 200, list);
}

bool e2b_get_volume(E2bContext *context, GError **error)
{
    Author caller;
    g_autoptr(Workspace) workspace = e2b_find_volume(context, &caller, error);

    return reply_with_token(context, 200, workspace);
}

bool e2b_delete_volume(E2bContext *context, GError **error)
{
    Author author;
    g_autoptr(Workspace) workspace = e2b_find_volume(context, &author, error);

    return workspace && workspace_remove(workspace, &author, error) &&
           request_reply_empty(context->request, 204);
}
