/* hutch's errors, in the forms that E2B's clients tell apart. */
#include "daemon/front/e2b/connect.h"

static const struct {
    unsigned status;
    const char *code;
} connect_codes[] = {
    {400, "invalid_argument"}, {401, "unauthenticated"},     {403, "permission_denied"},
    {404, "not_found"},        {409, "failed_precondition"}, {413, "invalid_argument"},
    {422, "invalid_argument"}, {429, "resource_exhausted"},  {499, "canceled"},
    {501, "unimplemented"},    {502, "unavailable"},         {503, "resource_exhausted"},
};

static const char *connect_code(const GError *error, unsigned status)
{
    if (error_is(error, ERROR_EXISTS))
        return "already_exists";
    if (error_is(error, ERROR_TIMED_OUT))
        return "deadline_exceeded";
    for (size_t i = 0; i < G_N_ELEMENTS(connect_codes); i++)
        if (connect_codes[i].status == status)
            return connect_codes[i].code;
    return "internal";
}

static bool has_ended(const GError *error)
{
    return error_is(error, ERROR_SANDBOX_ENDED) || error_is(error, ERROR_SANDBOX_EXPIRED);
}

static bool is_gone(const Context *context, const GError *error)
{
    if (error_is(error, ERROR_GUEST_LOST)) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(context->sandbox);

        return !sandbox_row_is(row, STATE_RUNNING);
    }
    return has_ended(error) || error_is(error, ERROR_SANDBOX_NOT_FOUND) ||
           error_is(error, ERROR_SANDBOX_PAUSED);
}

/* To the clients, a 502 from a sandbox's port means that the sandbox does not run, and no more. */
static unsigned status_of(const Context *context, const GError *error)
{
    if (context->e2b->failure_status)
        return context->e2b->failure_status;
    if (context->e2b->is_for_port && is_gone(context, error))
        return 502;
    if (has_ended(error))
        return 404;
    return error_http_status(error) == 502 ? 500 : error_http_status(error);
}

/* The clients look for these words. */
static char *message_of(const GError *error, unsigned status)
{
    if (status != 502)
        return g_strdup(error->message);
    return g_strconcat("The sandbox was not found: ",
                       has_ended(error) ? "the sandbox was killed or reached its end of life; "
                                        : "",
                       error->message, NULL);
}

void e2b_report(Context *context, const GError *error)
{
    Request *request = context->request;
    unsigned status = status_of(context, error);
    g_autofree char *message = message_of(error, status);

    if (context->e2b->protocol == PROTOCOL_REST && request_is_streaming(request))
        return;

    /* A sandbox that is gone is reported as by a proxy in front of the service. */
    bool is_rpc =
        context->e2b->protocol != PROTOCOL_REST && (status != 502 || request_is_streaming(request));
    json_object *body = json_object_new_object();
    if (is_rpc)
        message_set_string(body, "code", connect_code(error, status));
    else
        message_set_int(body, "code", status);
    message_set_string(body, "message", message);

    if (!request_is_streaming(request))
        request_add_error_headers(request, error);
    if (is_rpc && context->e2b->protocol == PROTOCOL_STREAM && context->key_use)
        connect_end(context, body);
    else
        request_reply_json(request, status, body);
}
