/* The routes of E2B's code interpreter. */
#include "daemon/service/command/interpreter.h"
#include "common/notice.h"
#include "daemon/front/e2b/routes.h"

#include <string.h>

enum {
    /* Node gives up on a response that is silent for five minutes. */
    KEEPALIVE_MS = 60 * 1000
};

/*
 * Takes EVENT. The line is ASCII: one client decodes each piece of the stream by itself, and the
 * other also ends a line at U+2028.
 */
static bool write_line(Context *context, json_object *event, GError **error)
{
    g_autofree char *text = json_to_valid_text(event);
    g_autofree gunichar2 *units = g_utf8_to_utf16(text, -1, NULL, NULL, NULL);
    g_autoptr(GString) line = g_string_new(NULL);

    for (const gunichar2 *unit = units; *unit; unit++)
        if (*unit < 0x80)
            g_string_append_c(line, *unit);
        else
            g_string_append_printf(line, "\\u%04x", *unit);
    g_string_append_c(line, '\n');
    return request_write(context->request, line->str, line->len, error);
}

static bool write_keepalive(Context *context, GError **error)
{
    return write_line(context, event_details("type", "keepalive", NULL), error);
}

/* Programs written for E2B get a string's text without its quotes. */
static void unquote_text(json_object *result)
{
    const char *text = message_string(result, "text", "");
    size_t length = strlen(text);

    if (length >= 2 && strchr("'\"", text[0]) && text[length - 1] == text[0])
        json_object_object_add(result, "text", json_object_new_string_len(text + 1, length - 2));
}

/* Rewrites EVENT as the clients read it, and returns it. */
static json_object *translate(json_object *event)
{
    if (interpreter_event_is(event, "result")) {
        message_set_bool(event, "is_main_result", message_bool(event, "main", false));
        json_object_object_del(event, "main");
        unquote_text(event);
    } else if (interpreter_event_is(event, "exception")) {
        message_set_string(event, "type", "error");
    } else if (interpreter_event_is(event, "done")) {
        message_set_string(event, "type", "number_of_executions");
        message_set_int(event, "execution_count", message_int(event, "execution_count", 0));
        json_object_object_del(event, "outcome");
    } else {
        message_set_int(event, "timestamp", g_get_real_time() * 1000);
    }
    return event;
}

static json_object *next_event(Context *context, CellRun *run, GError **error)
{
    int ready;

    while ((ready = interpreter_await(run, deadline_after(KEEPALIVE_MS), error)) == 0)
        if (!write_keepalive(context, error))
            return NULL;
    return ready > 0 ? interpreter_next_event(run, error) : NULL;
}

/* The protocol has no place for notices. A failure becomes the cell's error, unless it has one. */
static bool write_notices(Context *context, json_object *done, GError **error)
{
    bool failed = false;
    g_autofree char *text = notices_text(done, &failed);

    if (!*text)
        return true;

    json_object *event = failed && g_str_equal(message_string(done, "outcome", ""), "ok")
                             ? event_details("type", "exception", "name", "WorkspaceError", "value",
                                             text, "traceback", "", NULL)
                             : event_details("type", "stderr", "text", text, NULL);
    return write_line(context, translate(event), error);
}

/* The clients start their time-out with the reply, so that begins at once. */
static bool stream_events(Context *context, CellRun *run, GError **error)
{
    request_begin_stream(context->request, 200, "application/x-ndjson");
    if (!write_keepalive(context, error))
        return false;
    for (bool done = false; !done;) {
        auto_json json_object *event = next_event(context, run, error);

        done = interpreter_event_is(event, "done");
        if (!event || (done && !mounts_save_cell(context->session, event, error)) ||
            (done && !write_notices(context, event, error)) ||
            !write_line(context, translate(g_steal_pointer(&event)), error))
            return false;
    }
    return request_end_stream(context->request);
}

bool e2b_execute(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("code", TEXT, Cell, code), .required = true, .may_be_empty = true},
        {FIELD("language", TEXT, Cell, language), .may_be_empty = true},
        {FIELD("context_id", TEXT, Cell, context), .may_be_empty = true},
        {FIELD("env_vars", VARIABLES, Cell, env)},
        {0},
    };
    Cell cell = {.code = ""};

    if (!context_read_body(context, fields, &cell, error) ||
        !context_begin_any_session(context, error))
        return false;

    g_autoptr(CellRun) run = interpreter_run(context->session, &cell, error);
    return run && stream_events(context, run, error);
}

bool e2b_create_context(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("language", TEXT, ContextSpec, language), .may_be_empty = true},
        {FIELD("cwd", TEXT, ContextSpec, cwd), .may_be_empty = true},
        {0},
    };
    ContextSpec spec = {0};

    return context_read_body(context, fields, &spec, error) &&
           context_begin_any_session(context, error) &&
           context_reply(context, 200, interpreter_create_context(context->session, &spec, error));
}
