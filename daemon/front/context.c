#include "daemon/front/context.h"

static const Field no_fields[] = {{0}};

void context_clear(Context *context)
{
    g_clear_pointer(&context->version, version_free);
    g_clear_pointer(&context->view, view_close);
    g_clear_pointer(&context->workspace, workspace_unref);
    g_clear_pointer(&context->session, session_end);
    g_clear_pointer(&context->sandbox, sandbox_unref);
    g_clear_pointer(&context->key_use, key_use_end);
    g_free(context->path);
    g_strfreev(context->segments);
}

bool context_set_key_use(Context *context, KeyUse *use)
{
    context->key_use = use;
    context->scope = use ? key_use_tenant(use) : "";
    if (use)
        actor_complete(&context->actor, key_use_key(use), NULL, NULL);
    return use != NULL;
}

bool context_read_labels(Context *context, GError **error)
{
    if (!actor_label(&context->actor, request_header(context->request, HEADER_TASK),
                     request_header(context->request, HEADER_STEP), error))
        return false;
    context->author = (Author){.tenant = context->scope, .actor = context->actor};
    return true;
}

bool context_read_body(Context *context, const Field *fields, void *target, GError **error)
{
    json_object *body = request_json(context->request, error);

    return body && fields_read(body, fields ?: no_fields, target, error);
}

bool context_read_query(Context *context, const Field *fields, void *target, GError **error)
{
    return fields_read_query(request_query(context->request), fields ?: no_fields, target, error);
}

bool context_begin_session(Context *context, GError **error)
{
    context->session =
        session_begin(context->sandbox, &context->actor, request_socket(context->request), error);
    return context->session != NULL;
}

bool context_begin_any_session(Context *context, GError **error)
{
    context->session = session_begin_any(context->sandbox, &context->actor,
                                         request_socket(context->request), error);
    return context->session != NULL;
}

Workspaces *context_workspaces(const Context *context)
{
    return sandboxes_workspaces(context->api->sandboxes);
}

bool context_open_version(Context *context, int64_t number, GError **error)
{
    context->view = view_open(context->workspace, &context->author);
    return (context->version = view_version(context->view, number, error));
}

bool context_reply(Context *context, unsigned status, json_object *body)
{
    return body && request_reply_json(context->request, status, body);
}

bool context_reply_empty(Context *context)
{
    return request_reply_empty(context->request, 204);
}

bool context_reply_list(Context *context, unsigned status, const GPtrArray *items,
                        Describe describe)
{
    if (!items)
        return false;

    /* One item at a time, since values take many times the memory of their text. */
    g_autoptr(GString) list = g_string_new("[");
    for (guint i = 0; i < items->len; i++) {
        g_autofree char *item = json_to_valid_text(describe(context, items->pdata[i]));

        if (i > 0)
            g_string_append_c(list, ',');
        g_string_append(list, item);
    }
    g_string_append(list, "]\n");
    return request_reply_json_text(context->request, status, list->str, list->len);
}

void context_explain(Context *context, GError **error)
{
    if (context->session)
        session_explain(context->session, error);
    if (error_http_status(*error) == 500)
        g_warning("%s %s: %s", request_method(context->request), request_path(context->request),
                  (*error)->message);
}
