#include "daemon/service/command/interpreter.h"

#include "daemon/guest/json-socket.h"
#include "daemon/service/command/commands.h"
#include "daemon/service/environment.h"
#include "daemon/service/mount/mounts.h"
#include "daemon/service/script/cells.h"

#define SERVER_SOCKET "/run/hutch/interpreter"
#define SERVER_PROGRAM "/usr/local/bin/hutch-interpreter"
#define INSTALLER_VARIABLE "HUTCH_INTERPRETER_INSTALLER"

/* A Python script, which portable/pack.py makes. */
extern const char interpreter_installer[];

enum {
    MAX_QUOTED_BYTES = 1000
};

/* It has one of the two. */
struct CellRun {
    JsonSocket *socket;
    IsolateCell *isolate;
};

/* A schema is a list of members, which ends in a zero. */
typedef struct {
    const char *name;
    json_type type; /* json_type_null allows any */
    bool required;
} Member;

#define REQUIRED(name)               \
    {                                \
        name, json_type_string, true \
    }
#define OPTIONAL(name, type)          \
    {                                 \
        name, json_type_##type, false \
    }
#define SCHEMA(...) ((const Member[]){__VA_ARGS__, {0}})

static const Member *const context_schema =
    SCHEMA(REQUIRED("id"), REQUIRED("language"), REQUIRED("cwd"));

static const struct {
    const char *type;
    const Member *schema;
} events[] = {
    {"stdout", SCHEMA(REQUIRED("text"))},
    {"stderr", SCHEMA(REQUIRED("text"))},
    {"result",
     SCHEMA({"main", json_type_boolean, true}, OPTIONAL("text", string), OPTIONAL("html", string),
            OPTIONAL("markdown", string), OPTIONAL("latex", string), OPTIONAL("svg", string),
            OPTIONAL("png", string), OPTIONAL("jpeg", string), OPTIONAL("pdf", string),
            OPTIONAL("javascript", string), OPTIONAL("json", null), OPTIONAL("data", object),
            OPTIONAL("chart", object), OPTIONAL("extra", object))},
    {"exception", SCHEMA(REQUIRED("name"), REQUIRED("value"), REQUIRED("traceback"))},
    {"done", SCHEMA(REQUIRED("outcome"), OPTIONAL("execution_count", int))},
};

/* Copies into CHECKED the members of REPLY that SCHEMA names. */
static bool conform(json_object *reply, const Member *schema, json_object *checked, GError **error)
{
    for (const Member *member = schema; member->name; member++) {
        json_object *value = json_object_object_get(reply, member->name);

        if (!value && !member->required)
            continue;
        if (member->type != json_type_null && !json_object_is_type(value, member->type))
            return fail(error, ERROR_GUEST_FAILED, "the interpreter's '%s' is not of type %s",
                        member->name, json_type_to_name(member->type));
        json_object_object_add(checked, member->name, json_object_get(value));
    }
    return true;
}

static bool await_server(Output *output, GError **error)
{
    g_autoptr(GString) printed = g_string_new(NULL);
    OutputEvent event = {0};

    while (event.kind != OUTPUT_EXIT) {
        if (!output_next(output, &event, error))
            return false;
        if (event.kind == OUTPUT_DATA)
            g_string_append_len(printed, event.data, event.length);
        if (printed->len > MAX_QUOTED_BYTES)
            g_string_erase(printed, 0, printed->len - MAX_QUOTED_BYTES);
    }
    return (event.exit.code == 0 && event.exit.signal == 0) ||
           fail(error, ERROR_GUEST_FAILED, "the interpreter did not start: %s",
                printed->len ? g_strchomp(printed->str) : event.exit.cause ?: "no reason given");
}

/* ENV may be NULL. */
static bool run_starter(Session *session, const char *const *words, json_object *env,
                        GError **error)
{
    auto_json json_object *argv = json_object_new_array();
    Command command = {.argv = argv, .env = env, .tag = INTERNAL_TAG "interpreter"};

    for (; *words; words++)
        json_object_array_add(argv, json_object_new_string(*words));

    g_autoptr(Output) output = output_of_new_command(session, &command, error);
    return output && await_server(output, error);
}

/* For an image without hutch's files. The script is in a variable, since events quote arguments. */
static bool install_server(Session *session, GError **error)
{
    static const char script[] = "import os; exec(os.environ.pop('" INSTALLER_VARIABLE "'))";
    static const char *const words[] = {"python3", "-I", "-c", script, NULL};
    auto_json json_object *env = json_object_new_object();

    message_set_string(env, INSTALLER_VARIABLE, interpreter_installer);
    if (run_starter(session, words, env, error))
        return true;
    if (!error_is(*error, ERROR_COMMAND_NOT_FOUND))
        return false;
    g_clear_error(error);
    return fail(error, ERROR_UNSUPPORTED,
                "this sandbox has no interpreter: install python3 in it, or use a template such "
                "as `base` or `code-interpreter`");
}

/* It does nothing if another request has just started the server. */
static bool start_server(Session *session, GError **error)
{
    static const char *const words[] = {SERVER_PROGRAM, "start", NULL};

    if (run_starter(session, words, NULL, error))
        return true;
    if (!error_is(*error, ERROR_COMMAND_NOT_FOUND))
        return false;
    g_clear_error(error);
    return install_server(session, error);
}

static JsonSocket *connect_to_server(Session *session, GError **error)
{
    JsonSocket *socket = json_socket_open(session->caller, SERVER_SOCKET, session->user, error);

    if (socket || !error_is(*error, ERROR_NOT_FOUND))
        return socket;
    g_clear_error(error);
    return start_server(session, error)
               ? json_socket_open(session->caller, SERVER_SOCKET, session->user, error)
               : NULL;
}

static json_object *receive(JsonSocket *socket, GError **error)
{
    json_object *reply = json_socket_receive(socket, error);

    if (!reply && error_is(*error, ERROR_GUEST_FAILED))
        fail_within(error, "the interpreter's server failed");
    return reply;
}

/* The guest names the languages that it has, but cannot know where the others are. */
static void suggest_template(json_object *request, GError **error)
{
    static const char *const built_in[] = {"java", "javascript", "js", "r",
                                           "ts",   "typescript", NULL};
    g_autofree char *language = g_ascii_strdown(message_string(request, "language", ""), -1);

    if (!error_is(*error, ERROR_NOT_FOUND) || !g_strv_contains(built_in, language))
        return;

    g_autoptr(GError) cause = g_steal_pointer(error);
    fail(error, ERROR_NOT_FOUND, "%s. A new sandbox of `code-interpreter` has %s", cause->message,
         language);
}

/* Every request carries the sandbox's variables, since the server may be older than the sandbox.
 * *ANSWER is the conversation's. */
static JsonSocket *send_request(Session *session, json_object *request, json_object **answer,
                                GError **error)
{
    g_autoptr(JsonSocket) socket = connect_to_server(session, error);

    json_object_object_add(request, "env", environment_in_sandbox(session, NULL));
    if (!socket || !json_socket_send(socket, request, error))
        return NULL;
    if ((*answer = receive(socket, error)))
        return g_steal_pointer(&socket);
    suggest_template(request, error);
    return NULL;
}

static json_object *request_once(Session *session, json_object *request, GError **error)
{
    if (session->engine)
        return isolate_context_call(session, request, error);

    json_object *answer = NULL;
    g_autoptr(JsonSocket) socket = send_request(session, request, &answer, error);
    return socket ? json_object_get(answer) : NULL;
}

static JsonSocket *start_in_guest(Session *session, json_object *request, GError **error)
{
    json_object *context;

    mounts_catch_up(session);

    JsonSocket *socket = send_request(session, request, &context, error);
    if (socket)
        mounts_note_start(session, 0, message_string(request, "code", ""));
    return socket;
}

CellRun *interpreter_run(Session *session, const Cell *cell, GError **error)
{
    auto_json json_object *request = call_request("run");
    CellRun run = {0};

    if (cell->language && cell->context) {
        fail(error, ERROR_INVALID, "name a language or a context, not both");
        return NULL;
    }
    message_set_string(request, "code", cell->code);
    message_set_string(request, "language", cell->language);
    message_set_string(request, "context", cell->context);
    if (cell->env)
        json_object_object_add(request, "cell_env", json_object_get(cell->env));
    if (cell->timeout_ms)
        message_set_int(request, "timeout_ms", cell->timeout_ms);
    session_emit(session, "cell.submitted",
                 event_details("code", cell->code, "language", cell->language, "context",
                               cell->context, NULL));
    if (session->engine)
        run.isolate = isolate_cell_run(session, request, error);
    else
        run.socket = start_in_guest(session, request, error);
    return run.isolate || run.socket ? g_memdup2(&run, sizeof run) : NULL;
}

void interpreter_close(CellRun *run)
{
    g_clear_pointer(&run->socket, json_socket_close);
    g_clear_pointer(&run->isolate, isolate_cell_close);
    g_free(run);
}

int interpreter_await(CellRun *run, Deadline deadline, GError **error)
{
    return run->isolate ? isolate_cell_await(run->isolate, deadline, error)
                        : json_socket_await(run->socket, deadline, error);
}

bool interpreter_event_is(json_object *event, const char *type)
{
    return g_str_equal(message_string(event, "type", ""), type);
}

json_object *interpreter_next_event(CellRun *run, GError **error)
{
    json_object *reply =
        run->isolate ? isolate_cell_next(run->isolate, error) : receive(run->socket, error);

    for (size_t i = 0; reply && i < G_N_ELEMENTS(events); i++) {
        if (!interpreter_event_is(reply, events[i].type))
            continue;

        auto_json json_object *event = json_object_new_object();
        message_set_string(event, "type", events[i].type);
        return conform(reply, events[i].schema, event, error) ? g_steal_pointer(&event) : NULL;
    }
    if (reply)
        fail(error, ERROR_GUEST_FAILED, "the interpreter sent an event of an unknown type");
    return NULL;
}

static json_object *check_context(json_object *reply, GError **error)
{
    auto_json json_object *context = json_object_new_object();

    return conform(reply, context_schema, context, error) ? g_steal_pointer(&context) : NULL;
}

json_object *interpreter_create_context(Session *session, const ContextSpec *spec, GError **error)
{
    auto_json json_object *request = call_request("create");

    message_set_string(request, "language", spec->language);
    message_set_string(request, "cwd", spec->cwd);

    auto_json json_object *answer = request_once(session, request, error);
    return answer ? check_context(answer, error) : NULL;
}

json_object *interpreter_list_contexts(Session *session, GError **error)
{
    auto_json json_object *request = call_request("list");
    auto_json json_object *answer = request_once(session, request, error);
    auto_json json_object *list = answer ? json_object_new_array() : NULL;
    json_object *reply = message_member(answer, "contexts", json_type_array);

    for (size_t i = 0; reply && i < json_object_array_length(reply); i++) {
        json_object *context = check_context(json_object_array_get_idx(reply, i), error);

        if (!context)
            return NULL;
        json_object_array_add(list, context);
    }
    return g_steal_pointer(&list);
}

static bool change_context(Session *session, const char *op, const char *id, GError **error)
{
    auto_json json_object *request = call_request(op);

    message_set_string(request, "context", id);

    auto_json json_object *answer = request_once(session, request, error);
    return answer != NULL;
}

bool interpreter_restart_context(Session *session, const char *id, GError **error)
{
    return change_context(session, "restart", id, error);
}

bool interpreter_remove_context(Session *session, const char *id, GError **error)
{
    return change_context(session, "remove", id, error);
}
