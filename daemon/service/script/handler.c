#include "daemon/service/script/handler.h"

#include "daemon/service/environment.h"
#include "daemon/service/script/event-reader.h"
#include "daemon/service/script/service.h"

#include <string.h>

struct HandlerLog {
    Engine *engine;
    EventReader *reader;
};

/* Returns false. */
static bool explain_load(Session *session, GError **error)
{
    EngineFate fate = engine_fate(session->engine);

    if (fate == ENGINE_OUT_OF_CPU_TIME || fate == ENGINE_OUT_OF_MEMORY) {
        g_clear_error(error);
        return fail(error, ERROR_INVALID, "the worker ran out of %s as it loaded",
                    fate == ENGINE_OUT_OF_MEMORY ? "memory" : "CPU time");
    }
    session_explain(session, error);
    return false;
}

bool handler_load(Session *session, Bundle *bundle, GError **error)
{
    g_auto(ControlMessage) control = control_message("load");
    json_object *parsed = control_add_bundle(&control, bundle, error);
    json_object *code = message_member(parsed, "code", json_type_string);

    if (!parsed)
        return false;
    if (!code)
        return fail(error, ERROR_INVALID,
                    "a Wasm module has no fetch handler: deploy JavaScript that imports it");
    modules_offer(session_modules(session), code);
    /* The shim needs the text only if it may be no module, and a bundle can be large. */
    if (g_regex_match_simple("(^|[;}])export ?(default\\b|{)", json_object_get_string(code),
                             G_REGEX_MULTILINE | G_REGEX_RAW, 0))
        json_object_object_del(parsed, "code");
    json_object_object_add(control.message, "env", environment_merge(session->env, NULL));

    auto_json json_object *reply =
        control_call(session->engine, &control, session->caller.cancel_fd, DEADLINE_NEVER, error);
    return reply || explain_load(session, error);
}

/* A handler's reply with the same text has a type. */
bool handler_was_cancelled(const HttpHead *reply)
{
    return reply->status == 500 && reply->length == (int64_t)strlen("Internal Server Error") &&
           !headers_find(reply->headers, "Content-Type");
}

void handler_await_background(Engine *engine, Deadline deadline)
{
    g_auto(ControlMessage) control = control_message("settle");

    json_object_put(control_call(engine, &control, -1, deadline, NULL));
}

HandlerLog *handler_log_new(Engine *engine)
{
    HandlerLog log = {engine_ref(engine), event_reader_new(engine_output_fd(engine))};

    return g_memdup2(&log, sizeof log);
}

void handler_log_free(HandlerLog *log)
{
    event_reader_free(log->reader);
    engine_unref(log->engine);
    g_free(log);
}

static const char *level_of(json_object *event)
{
    static const char *const levels[] = {"debug", "info", "warn", "error"};

    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
        if (g_str_equal(message_string(event, "level", ""), levels[i]))
            return levels[i];
    return "log";
}

/* The shim sends none that is too long. A zero byte becomes U+FFFD. */
static void pass_entry(json_object *event, LogSink sink, void *context)
{
    json_object *text = message_member(event, "text", json_type_string);

    if (!text || !event_is(event, "log"))
        return;

    g_autofree char *valid =
        g_utf8_make_valid(json_object_get_string(text), json_object_get_string_len(text));
    if (strlen(valid) <= MAX_LOG_ENTRY_BYTES)
        sink(&(LogEntry){level_of(event), valid}, context);
}

bool handler_log_read(HandlerLog *log, LogSink sink, void *context)
{
    bool is_open = event_reader_fill(log->reader);

    for (json_object *event; (event = event_reader_next(log->reader)); json_object_put(event))
        pass_entry(event, sink, context);
    return is_open;
}
