#include "daemon/service/script/config.h"

#include "daemon/service/script/exchange.h"

#include <string.h>

/* shim/pack.py makes it. */
extern const char script_config_text[];

/* V8 compiles a function when it first runs, and a pattern when it has run twice. */
#define SAMPLE                                                                          \
    "const {a, b = `${1}`} = {a: [1, 2].map((x) => x / 2)}; // comment\\n"              \
    "function f(x) { return /x/.test('x') ? x : 1.5 }\\nfor (let i of a) f(i);"         \
    "console.log('text', await f(1), a, {b}); ({a, b})"
#define VARIABLES "\"env\": {}, \"own_env\": {}"

/* They leave nothing behind. */
static const char *const warm_up_runs[] = {
    "{\"op\": \"script\", \"args\": [], " VARIABLES ", "
    "\"bundle\": {\"entry\": \"main.js\", \"code\": \"" SAMPLE "\"}}",
    "{\"op\": \"cell\", \"language\": \"javascript\", " VARIABLES ", \"code\": \"" SAMPLE "\"}",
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

static bool run_sample(Engine *engine, const char *message, Deadline deadline, GError **error)
{
    g_auto(ControlMessage) control = {.message = message_parse(message, strlen(message), NULL)};
    g_autoptr(Exchange) exchange = exchange_begin(engine, &control, 0, -1, error);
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

bool script_warm_up(Engine *engine, Deadline deadline, GError **error)
{
    g_auto(ControlMessage) restart = control_message("restart");

    for (size_t i = 0; i < G_N_ELEMENTS(warm_up_runs); i++)
        if (!run_sample(engine, warm_up_runs[i], deadline, error))
            return false;
    message_set_string(restart.message, "context", "javascript");

    auto_json json_object *reply = control_call(engine, &restart, -1, deadline, error);
    return reply != NULL;
}
