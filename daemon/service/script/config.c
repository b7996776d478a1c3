#include "daemon/service/script/config.h"

#include "daemon/service/script/exchange.h"

#define DEFAULT_CONTEXT "javascript"

/* shim/pack.py makes it. */
extern const char script_config_text[];

/* V8 compiles a function when it first runs, and a pattern when it has run twice. */
static const char *const samples[] = {
    "const {a, b = `${1}`} = {a: [1, 2].map((x) => x / 2)}; // comment\n"
    "function f(x) { return /x/.test('x') ? x : 1.5 }\n"
    "for (let i of a) f(i);\n"
    "console.log('text', await f(1), a, {b}); ({a, b})",
    "console.log(String(1)); 1",
};

GBytes *script_engine_config(EngineAddresses addresses, unsigned heap_mb)
{
    GString *text = g_string_new(script_config_text);
    g_autofree char *heap = g_strdup_printf("%u", heap_mb);

    g_string_replace(text, "@HEAP_MB@", heap, 0);
    g_string_replace(text, "@MODULES@", addresses.modules, 0);
    g_string_replace(text, "@BINDINGS@", addresses.bindings, 0);
    g_string_replace(text, "@EGRESS@", addresses.egress, 0);
    return g_string_free_to_bytes(text);
}

static bool run_sample(Engine *engine, const ControlMessage *control, Deadline deadline,
                       GError **error)
{
    g_autoptr(Exchange) exchange = exchange_begin(engine, control, 0, -1, error);
    json_object *event = NULL;

    while (exchange && !event_is(event, "end")) {
        int ready = exchange_await(exchange, deadline, error);

        if (ready == 0)
            return fail(error, ERROR_TIMED_OUT, "workerd did not start in time");
        if (ready < 0 || !(event = exchange_next(exchange, error)))
            return false;
    }
    return exchange && ((g_str_equal(message_string(event, "outcome", ""), "ok") &&
                         message_int(event, "code", 0) == 0) ||
                        fail(error, ERROR_FAILED, "workerd cannot run hutch's own sample"));
}

static bool run_as_script_and_cell(Engine *engine, const char *code, Deadline deadline,
                                   GError **error)
{
    g_auto(ControlMessage) control = control_message("script");
    json_object *bundle = message_add_object(control.message, "bundle");

    message_add_object(control.message, "env");
    message_add_object(control.message, "own_env");
    message_add_array(control.message, "args");
    message_set_string(bundle, "entry", "main.js");
    message_set_string(bundle, "code", code);
    if (!run_sample(engine, &control, deadline, error))
        return false;
    message_set_string(control.message, "op", "cell");
    message_set_string(control.message, "context", DEFAULT_CONTEXT);
    message_set_string(control.message, "code", code);
    return run_sample(engine, &control, deadline, error);
}

bool script_warm_up(Engine *engine, Deadline deadline, GError **error)
{
    g_auto(ControlMessage) restart = control_message("restart");

    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++)
        if (!run_as_script_and_cell(engine, samples[i], deadline, error))
            return false;
    message_set_string(restart.message, "context", DEFAULT_CONTEXT);

    auto_json json_object *reply = control_call(engine, &restart, -1, deadline, error);
    return reply != NULL;
}
