#include "daemon/front/e2b/routes.h"

static const Field no_fields[] = {{0}};

bool e2b_read_body(E2bContext *context, const Field *fields, void *target, GError **error)
{
    json_object *body = request_json(context->request, error);

    return body && fields_read(body, fields ?: no_fields, target, error);
}

bool e2b_read_query(E2bContext *context, const Field *fields, void *target, GError **error)
{
    return fields_read_query(request_query(context->request), fields ?: no_fields, target, error);
}

bool e2b_visit(E2bContext *context, GError **error)
{
    context->session =
        session_begin(context->sandbox, &context->actor, request_socket(context->request), error);
    return context->session != NULL;
}

const char *e2b_tenant(const E2bContext *context)
{
    return key_use_tenant(context->pass);
}

FileRef e2b_file(const E2bContext *context, const char *path, const char *user)
{
    return (FileRef){path, user ?: context->session->user, .privileged = true};
}

/* Whoever is given a URL that was signed without a path chooses the name, but not the folder. */
bool e2b_check_form_name(const E2bContext *context, const char *name, GError **error)
{
    return !context->is_signed || !name ||
           !g_regex_match_simple("^/|(^|/)\\.\\.(/|\\z)", name, G_REGEX_RAW, 0) ||
           fail(error, ERROR_DENIED,
                "a URL that was signed without a path takes files only beneath the user's home: "
                "give '%.200s' a relative name without '..', or sign a URL for that path",
                name);
}

uint64_t e2b_upload_limit(const E2bContext *context)
{
    return (uint64_t)context->row->disk_mb << 20;
}

void e2b_set_sandbox(E2bContext *context, Sandbox *sandbox)
{
    g_clear_pointer(&context->sandbox, sandbox_unref);
    g_clear_pointer(&context->row, sandbox_row_free);
    context->sandbox = sandbox;
    context->row = sandbox ? sandbox_copy_row(sandbox) : NULL;
}
