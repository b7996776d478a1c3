#include "daemon/front/api/routes.h"

bool context_parse_mode(const char *text, int64_t most, int64_t *mode, GError **error)
{
    return !text || g_ascii_string_to_signed(text, 8, 0, most, mode, NULL) ||
           fail(error, ERROR_INVALID, "'mode' must be an octal number up to %lo", most);
}

bool context_emit(Context *context, const char *type, json_object *details)
{
    events_emit(context->api->events,
                (Event){type, context->scope, NULL, &context->actor, details});
    return true;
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
