#include "daemon/service/script/config.h"

#include "daemon/service/script/exchange.h"

/* shim/embed.py makes it. */
extern const char script_config_text[];

/* V8 compiles a function when it first runs, so this takes the rewriter's usual paths. */
static const char sample_cell[] =
    "const {a, b = `${1}`} = {a: [1, 2].map((x) => x / 2)}; // comment\n"
    "function f(x) { return /x/.test('x') ? x : 1.5 }\n"
    "for (let i of a) f(i);\n"
    "console.log('text', await f(1), a, {b}); ({a, b})";

static const char sample_script[] = "console.log(String(1))";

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

static ControlMessage sample_message(const char *op)
{
    ControlMessage control = control_message(op);

    message_add_object(control.message, "env");
    message_add_object(control.message, "own_env");
    return control;
}

static bool run_cell(Engine *engine, Deadline deadline, GError **error)
{
    g_auto(ControlMessage) control = sample_message("cell");

    message_set_string(control.message, "language", "javascript");
    message_set_string(control.message, "code", sample_cell);
    return run_sample(engine, &control, deadline, error);
}

static bool tidy(Engine *engine, Deadline deadline, GError **error)
{
    g_auto(ControlMessage) control = control_message("tidy");
    auto_json json_object *reply = control_call(engine, &control, -1, deadline, error);

    return reply != NULL;
}

static bool run_script(Engine *engine, Deadline deadline, GError **error)
{
    g_auto(ControlMessage) control = sample_message("script");
    json_object *bundle = message_add_object(control.message, "bundle");

    message_add_array(control.message, "args");
    message_set_string(bundle, "entry", "main.js");
    message_set_string(bundle, "code", sample_script);
    return run_sample(engine, &control, deadline, error);
}

/* The request after a collection of garbage is slow, so the script comes last. */
bool script_warm_up(Engine *engine, Deadline deadline, GError **error)
{
    return run_cell(engine, deadline, error) && tidy(engine, deadline, error) &&
           run_script(engine, deadline, error);
}
