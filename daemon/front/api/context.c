#include "daemon/front/api/routes.h"

static const Field no_fields[] = {{0}};

bool context_read_body(Context *context, const Field *fields, void *target, GError **error)
{
    json_object *body = request_json(context->request, error);

    return body && fields_read(body, fields ?: no_fields, target, error);
}

bool context_read_query(Context *context, const Field *fields, void *target, GError **error)
{
    return fields_read_query(request_query(context->request), fields ?: no_fields, target, error);
}

bool context_parse_mode(const char *text, int64_t most, int64_t *mode, GError **error)
{
    return !text || g_ascii_string_to_signed(text, 8, 0, most, mode, NULL) ||
           fail(error, ERROR_INVALID, "'mode' must be an octal number up to %lo", most);
}

bool context_visit(Context *context, GError **error)
{
    context->session =
        session_begin(context->sandbox, &context->actor, request_socket(context->request), error);
    return context->session != NULL;
}

bool context_emit(Context *context, const char *type, json_object *details)
{
    events_emit(context->api->events,
                (Event){type, context->scope, NULL, &context->actor, details});
    return true;
}

bool context_upload(Context *context, Call *call, GError **error)
{
    const void *data;
    gssize length;

    while ((length = request_read(context->request, &data, error)) > 0)
        if (!call_write(call, data, length, error))
            return false;
    return length == 0 && call_finish(call, error);
}

static bool write_line(Context *context, json_object *event, GError **error)
{
    g_autofree char *text = json_to_valid_text(event);
    g_autofree char *line = g_strconcat(text, "\n", NULL);

    return request_write(context->request, line, strlen(line), error);
}

void context_begin_lines(Context *context)
{
    context->write_event = write_line;
    request_begin_stream(context->request, 200, "application/x-ndjson");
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
