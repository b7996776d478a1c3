/* Routes for cells of code and their contexts. */
#include "daemon/service/command/interpreter.h"
#include "daemon/front/api/routes.h"

bool post_code(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("code", TEXT, Cell, code), .required = true, .may_be_empty = true},
        {FIELD("language", TEXT, Cell, language)},
        {FIELD("context", TEXT, Cell, context)},
        {FIELD("env", VARIABLES, Cell, env)},
        {FIELD("timeout_ms", INT, Cell, timeout_ms), .least = 1, .most = MAX_TIMEOUT_MS},
        {0},
    };
    Cell cell = {.code = ""};

    if (!context_read_body(context, fields, &cell, error) ||
        !context_begin_any_session(context, error))
        return false;

    g_autoptr(CellRun) run = interpreter_run(context->session, &cell, error);
    if (!run)
        return false;
    context_begin_lines(context);
    for (bool done = false; !done;) {
        auto_json json_object *event = interpreter_next_event(run, error);

        done = interpreter_event_is(event, "done");
        if (!event || (done && !mounts_save_cell(context->session, event, error)) ||
            !context->write_event(context, g_steal_pointer(&event), error))
            return false;
    }
    return request_end_stream(context->request);
}

bool post_context(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("language", TEXT, ContextSpec, language)},
        {FIELD("cwd", TEXT, ContextSpec, cwd)},
        {0},
    };
    ContextSpec spec = {0};

    return context_read_body(context, fields, &spec, error) &&
           context_begin_any_session(context, error) &&
           context_reply(context, 201, interpreter_create_context(context->session, &spec, error));
}
