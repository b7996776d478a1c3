#include "daemon/service/script/cells.h"

#include "common/ids.h"
#include "daemon/service/bundle/bundler.h"
#include "daemon/service/script/service.h"

typedef struct {
    const char *name, *alias;
    bool has_types;
} Language;

/* The first is the default. */
static const Language languages[] = {
    {"javascript", "js", false},
    {"typescript", "ts", true},
};

struct IsolateCell {
    Turn turn;
    int64_t count; /* its number in its context, once it has started */
    GQueue events;
    json_object *last;
};

static const Language *find_language(json_object *request, GError **error)
{
    const char *asked = message_string(request, "language", languages[0].name);
    g_autofree char *name = g_strstrip(g_ascii_strdown(asked, -1));

    for (size_t i = 0; i < G_N_ELEMENTS(languages); i++)
        if (g_str_equal(name, languages[i].name) || g_str_equal(name, languages[i].alias))
            return &languages[i];

    g_autofree char *quoted = g_utf8_substring(asked, 0, MIN(g_utf8_strlen(asked, -1), 80));
    fail(error, ERROR_UNSUPPORTED,
         "an isolate runs only javascript and typescript: for '%s' use a machine, such as one of "
         "`hutch create -t code-interpreter`",
         quoted);
    return NULL;
}

/* A context's id starts with its language, so that a cell needs no second request to learn it. */
static const Language *language_of_context(const char *id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(languages); i++)
        if (g_str_has_prefix(id, languages[i].name))
            return &languages[i];
    return &languages[0];
}

/* The shim reports a mistake in the code, since the cell has its turn and its number all the same.
 */
static bool add_typescript(Session *session, json_object *message, const char *source,
                           GError **error)
{
    g_autofree char *map = NULL;
    g_autofree char *code = bundler_strip_types(session, source, &map, error);

    message_set_string(message, "code", code);
    message_set_string(message, "map", map);
    if (error_is(*error, ERROR_NOT_RUNNABLE)) {
        message_set_string(message, "syntax_error", (*error)->message);
        g_clear_error(error);
    }
    return !*error;
}

static bool describe_cell(Session *session, json_object *request, json_object *message,
                          GError **error)
{
    const char *code = message_string(request, "code", "");
    const char *context = message_string(request, "context", NULL);
    const Language *language =
        context ? language_of_context(context) : find_language(request, error);

    if (!language)
        return false;
    message_set_string(message, "context", context);
    message_set_string(message, "language", language->name);
    if (language->has_types)
        return add_typescript(session, message, code, error);
    message_set_string(message, "code", code);
    return true;
}

static void add_death(IsolateCell *cell, const char *reason)
{
    g_autofree char *value = g_strconcat("the isolate ended: ", reason, NULL);

    g_queue_push_tail(&cell->events, event_details("type", "exception", "name", "InterpreterDied",
                                                   "value", value, "traceback", "", NULL));
}

static void add_end(IsolateCell *cell, json_object *end)
{
    static const char *const outcomes[] = {"ok", "exception", "timeout", NULL};
    const char *outcome = message_string(end, "outcome", "");
    json_object *done = event_details("type", "done", "outcome",
                                      g_strv_contains(outcomes, outcome) ? outcome : "died", NULL);

    if (g_str_equal(outcome, "out_of_memory"))
        add_death(cell, "it ran out of memory");
    else if (message_bool(end, "killed", false))
        add_death(cell, "code that never waits cannot be interrupted");
    if (cell->count)
        message_set_int(done, "execution_count", cell->count);
    g_queue_push_tail(&cell->events, done);
}

static bool receive(IsolateCell *cell, GError **error)
{
    json_object *event = turn_next(&cell->turn, error);

    if (event_is(event, "started"))
        cell->count = message_int(event, "count", 0);
    else if (event_is(event, "end"))
        add_end(cell, event);
    else if (event)
        g_queue_push_tail(&cell->events, json_object_get(event));
    return event != NULL;
}

IsolateCell *isolate_cell_run(Session *session, json_object *request, GError **error)
{
    g_auto(ControlMessage) control = control_message("cell");
    g_autoptr(IsolateCell) cell = g_new0(IsolateCell, 1);

    cell->turn.session = session;
    /* The first event says whether the context exists. */
    if (!describe_cell(session, request, control.message, error) ||
        !turn_begin(&cell->turn, &control, message_member(request, "cell_env", json_type_object),
                    message_int(request, "timeout_ms", 0), error) ||
        !receive(cell, error))
        return NULL;
    return g_steal_pointer(&cell);
}

void isolate_cell_close(IsolateCell *cell)
{
    turn_end(&cell->turn);
    while (!g_queue_is_empty(&cell->events))
        json_object_put(g_queue_pop_head(&cell->events));
    json_object_put(cell->last);
    g_free(cell);
}

int isolate_cell_await(IsolateCell *cell, Deadline deadline, GError **error)
{
    while (g_queue_is_empty(&cell->events)) {
        int ready = turn_await(&cell->turn, deadline, error);

        if (ready <= 0)
            return ready;
        if (!receive(cell, error))
            return -1;
    }
    return 1;
}

json_object *isolate_cell_next(IsolateCell *cell, GError **error)
{
    if (isolate_cell_await(cell, DEADLINE_NEVER, error) < 0)
        return NULL;
    json_object_put(cell->last);
    cell->last = g_queue_pop_head(&cell->events);
    return cell->last;
}

static bool describe_new_context(json_object *request, json_object *message, GError **error)
{
    const Language *language = find_language(request, error);

    if (!language)
        return false;

    g_autofree char *random = id_new();
    g_autofree char *id = g_strconcat(language->name, "-", random, NULL);
    message_set_string(message, "context", id);
    message_set_string(message, "cwd", message_string(request, "cwd", NULL));
    message_set_string(message, "language", language->name);
    return true;
}

json_object *isolate_context_call(Session *session, json_object *request, GError **error)
{
    const char *op = message_string(request, "op", "");
    g_auto(ControlMessage) control = control_message(op);

    message_set_string(control.message, "context", message_string(request, "context", NULL));
    if (g_str_equal(op, "create") && !describe_new_context(request, control.message, error))
        return NULL;

    json_object *answer =
        control_call(session->engine, &control, session->caller.cancel_fd, DEADLINE_NEVER, error);
    if (!answer)
        session_explain(session, error);
    return answer;
}
