/* The process service: starting commands, following them, and signalling them. */
#include "common/notice.h"
#include "daemon/front/e2b/selector.h"
#include "daemon/front/operations.h"
#include "daemon/service/command/commands.h"

#include <signal.h>

static const Field pty_fields[] = {{FIELD_GROUP("size", terminal_size_fields), .required = true},
                                   {0}};

static bool send_event(Context *context, const char *kind, json_object *event, GError **error)
{
    return connect_send(context, connect_wrap("event", connect_wrap(kind, event)), error);
}

/* Output travels as bytes, so the client joins a character that two events share. */
static bool send_data(Context *context, const OutputEvent *event, bool on_pty, GError **error)
{
    g_autofree char *text = g_base64_encode((const guchar *)event->data, event->length);
    const char *channel = on_pty ? "pty" : event->channel == CHANNEL_STDERR ? "stderr" : "stdout";

    return send_event(context, "data", connect_wrap(channel, json_object_new_string(text)), error);
}

static bool send_exit(Context *context, const Exit *exit, GError **error)
{
    if (g_strcmp0(exit->cause, "timeout") == 0)
        return fail(error, ERROR_TIMED_OUT, "the command ran into its time-out, and was killed");

    g_autofree char *status = exit_describe(exit);
    json_object *end = json_object_new_object();
    message_set_int(end, "exitCode", exit->signal ? -1 : exit->code);
    message_set_bool(end, "exited", !exit->signal);
    message_set_string(end, "status", status);
    message_set_string(end, "error", exit->signal || exit->code ? status : NULL);
    return send_event(context, "end", end, error) && connect_end(context, NULL);
}

/* The protocol has no place for notices, so they go where hutch's own client puts them: on standard
 * error, and into the exit status. */
static bool send_end(Context *context, Exit exit, bool on_pty, GError **error)
{
    auto_json json_object *answer = json_object_new_object();
    bool failed = false;

    mounts_add_notices(context->session, answer);

    g_autofree char *text = notices_text(answer, &failed);
    OutputEvent data = {.channel = CHANNEL_STDERR, .data = text, .length = strlen(text)};
    if (failed && !exit.signal && exit.code == 0)
        exit.code = EXIT_HUTCH_FAILED;
    return (!*text || send_data(context, &data, on_pty, error)) && send_exit(context, &exit, error);
}

static bool next_event(Context *context, Output *output, OutputEvent *event, GError **error)
{
    int ready;

    while ((ready = output_await(output, connect_quiet_until(context), error)) >= 0 &&
           connect_check_time(context, error)) {
        if (ready)
            return output_next(output, event, error);
        if (!send_event(context, "keepalive", NULL, error))
            break;
    }
    return false;
}

static bool stream_output(Context *context, Output *output, bool on_pty, GError **error)
{
    json_object *start = connect_wrap("pid", json_object_new_int64(output->place.pid));
    OutputEvent event;

    /* An open stream would keep a program from exiting once it has paused its sandbox. */
    context->session->ends_at_pause = true;
    if (!send_event(context, "start", start, error))
        return false;
    while (next_event(context, output, &event, error)) {
        if (event.kind == OUTPUT_EXIT)
            return send_end(context, event.exit, on_pty, error);
        if (event.kind != OUTPUT_DATA)
            return fail(error, ERROR_CONFLICT,
                        "this reader fell behind another, and missed %ld bytes of output",
                        event.length);
        if (!send_data(context, &event, on_pty, error))
            break;
    }
    return false;
}

typedef struct {
    Command command;
    const char *program;
    json_object *arguments;
} Start;

static const Field config_fields[] = {
    {FIELD("cmd", TEXT, Start, program), .required = true},
    {FIELD("args", TEXTS, Start, arguments), .may_be_empty = true},
    {FIELD("envs", VARIABLES, Start, command.env)},
    {FIELD("cwd", TEXT, Start, command.cwd), .may_be_empty = true},
    {0},
};

static const Field start_fields[] = {
    {FIELD_GROUP("process", config_fields), .required = true},
    {FIELD("pty", OBJECT, Start, command.pty), .members = pty_fields},
    {FIELD("tag", TEXT, Start, command.tag), .may_be_empty = true},
    {FIELD("stdin", BOOL, Start, command.keeps_input)},
    {0},
};

static json_object *append_from(json_object *list, json_object *items, size_t first)
{
    for (size_t i = first; items && i < json_object_array_length(items); i++)
        json_object_array_add(list, json_object_get(json_object_array_get_idx(items, i)));
    return list;
}

/* The call's time-out is the command's too, but a server that it leaves behind runs on. */
bool rpc_start(Context *context, GError **error)
{
    Start start = {.command = {.keeps_input = true, .spares_orphans = true}};
    auto_json json_object *argv = json_object_new_array();

    if (!connect_read(context, start_fields, &start, error) ||
        !context_begin_session(context, error) || !connect_check_time(context, error))
        return false;
    json_object_array_add(argv, json_object_new_string(start.program));
    start.command.argv = append_from(argv, start.arguments, 0);
    start.command.user = request_basic_user(context->request);
    if (context->e2b->deadline != DEADLINE_NEVER)
        start.command.timeout_ms = deadline_remaining(context->e2b->deadline) ?: 1;

    g_autoptr(Output) output = output_of_new_command(context->session, &start.command, error);
    return output && stream_output(context, output, start.command.pty.rows > 0, error);
}

/* The parameters of the other calls. */
typedef struct {
    Selector process;
    TerminalSize size;
    int signal;
} Parameters;

static bool check_pty(Caller caller, int64_t pid, bool *on_pty, GError **error)
{
    g_autoptr(GPtrArray) list = guest_list_processes(caller, error);

    for (guint i = 0; list && i < list->len; i++) {
        const ProcessEntry *process = list->pdata[i];

        if (process->pid == pid) {
            *on_pty = process->pty;
            return true;
        }
    }
    return list && fail(error, ERROR_NOT_FOUND, "there is no process %ld", pid);
}

bool rpc_connect(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_SELECTOR(Parameters)}, {0}};
    Parameters asked = {0};
    bool on_pty = false;

    if (!connect_read(context, fields, &asked, error) ||
        !selector_resolve(context, &asked.process, error) ||
        !check_pty(context->session->caller, asked.process.pid, &on_pty, error))
        return false;

    OutputPosition from_end = {.pid = asked.process.pid, .offset = -1, .follow = true};
    g_autoptr(Output) output = output_at(context->session, from_end, error);
    return output && stream_output(context, output, on_pty, error);
}

static json_object *describe(const ProcessEntry *process)
{
    json_object *reply = json_object_new_object();
    json_object *config = message_add_object(reply, "config");

    message_set_int(reply, "pid", (uint32_t)process->pid);
    message_set_string(reply, "tag", process->tag);
    message_set_string(config, "cmd",
                       json_object_get_string(json_object_array_get_idx(process->argv, 0)));
    append_from(message_add_array(config, "args"), process->argv, 1);
    json_object_object_add(config, "envs", json_object_get(process->env));
    message_set_string(config, "cwd", process->cwd);
    return reply;
}

bool rpc_list(Context *context, GError **error)
{
    if (!connect_read(context, (const Field[]){{0}}, NULL, error) ||
        !context_begin_session(context, error))
        return false;

    g_autoptr(GPtrArray) list = guest_list_processes(context->session->caller, error);
    if (!list)
        return false;

    json_object *running = json_object_new_array();
    for (guint i = 0; i < list->len; i++)
        if (!((const ProcessEntry *)list->pdata[i])->ended)
            json_object_array_add(running, describe(list->pdata[i]));
    return connect_reply(context, connect_wrap("processes", running));
}

bool rpc_update(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_SELECTOR(Parameters)},
        {FIELD("pty", OBJECT, Parameters, size), .members = pty_fields, .required = true},
        {0},
    };
    Parameters asked = {0};

    return connect_read(context, fields, &asked, error) &&
           selector_resolve(context, &asked.process, error) &&
           guest_resize(context->session->caller, asked.process.pid, asked.size, error) &&
           connect_reply(context, NULL);
}

bool rpc_send_signal(Context *context, GError **error)
{
    static const char *const names[] = {"SIGNAL_SIGTERM", "SIGNAL_SIGKILL", NULL};
    static const int numbers[] = {SIGTERM, SIGKILL};
    static const Field fields[] = {
        {FIELD_SELECTOR(Parameters)},
        {FIELD("signal", CHOICE, Parameters, signal), .choices = names, .required = true},
        {0},
    };
    Parameters asked = {0};

    if (!connect_read(context, fields, &asked, error) ||
        !selector_resolve(context, &asked.process, error))
        return false;
    if (commands_signal(context->session, asked.process.pid, numbers[asked.signal], error))
        return connect_reply(context, NULL);

    /* To the clients, a command that has ended is one that does not exist. */
    if (error_is(*error, ERROR_CONFLICT))
        (*error)->code = ERROR_NOT_FOUND;
    return false;
}
