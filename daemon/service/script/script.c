#include "daemon/service/script/script.h"

#include "daemon/service/script/service.h"

#include <signal.h>

struct ScriptRun {
    Turn turn;
    OutputEvent event;
    bool has_event;
    void *decoded; /* the event's data, if it came in base64 */
};

static void add_input(json_object *message, GBytes *input)
{
    g_autofree char *text = g_base64_encode(g_bytes_get_data(input, NULL), g_bytes_get_size(input));

    message_set_string(message, "stdin", text);
}

ScriptRun *script_run(Session *session, const Script *script, GError **error)
{
    g_auto(ControlMessage) control = control_message("script");
    g_autoptr(ScriptRun) run = g_new0(ScriptRun, 1);

    run->turn.session = session;
    json_object_object_add(control.message, "args",
                           json_object_get(script->args) ?: json_object_new_array());
    if (script->input)
        add_input(control.message, script->input);
    if (!control_add_bundle(&control, script->bundle, error) ||
        !turn_begin(&run->turn, &control, script->env, script->timeout_ms, error))
        return NULL;
    return g_steal_pointer(&run);
}

void script_close(ScriptRun *run)
{
    turn_end(&run->turn);
    g_free(run->decoded);
    g_free(run);
}

/* A machine's command gets SIGKILL for its time-out, and when memory runs out. */
static Exit exit_of(json_object *end)
{
    static const char *const causes[] = {"timeout", "out_of_memory"};
    const char *outcome = message_string(end, "outcome", "");

    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
        if (g_str_equal(outcome, causes[i]))
            return (Exit){.signal = SIGKILL, .cause = causes[i]};
    return (Exit){.code = (int)(message_int(end, "code", 1) & 0xff)};
}

static OutputEvent data_of(ScriptRun *run, json_object *event, Channel channel)
{
    json_object *text = message_member(event, "text", json_type_string);
    size_t length = json_object_get_string_len(text);

    g_clear_pointer(&run->decoded, g_free);
    if (!text)
        run->decoded = g_base64_decode(message_string(event, "base64", ""), &length);
    return (OutputEvent){
        .kind = OUTPUT_DATA,
        .channel = channel,
        .data = text ? json_object_get_string(text) : run->decoded,
        .length = (int64_t)length,
    };
}

/* Returns false for an event that means nothing to the caller. */
static bool translate(ScriptRun *run, json_object *event)
{
    if (event_is(event, "end"))
        run->event = (OutputEvent){.kind = OUTPUT_EXIT, .exit = exit_of(event)};
    else if (event_is(event, "stdout"))
        run->event = data_of(run, event, CHANNEL_MAIN);
    else if (event_is(event, "stderr"))
        run->event = data_of(run, event, CHANNEL_STDERR);
    else
        return false;
    return run->event.kind == OUTPUT_EXIT || run->event.length > 0;
}

int script_await(ScriptRun *run, Deadline deadline, GError **error)
{
    while (!run->has_event) {
        int ready = turn_await(&run->turn, deadline, error);
        if (ready <= 0)
            return ready;

        json_object *event = turn_next(&run->turn, error);
        if (!event)
            return -1;
        run->has_event = translate(run, event);
        /* An isolate that has no request open is removed without waiting for its process. */
        if (event_is(event, "end"))
            turn_end(&run->turn);
    }
    return 1;
}

bool script_next(ScriptRun *run, OutputEvent *event, GError **error)
{
    if (script_await(run, DEADLINE_NEVER, error) < 0)
        return false;
    *event = run->event;
    run->has_event = false;
    return true;
}
