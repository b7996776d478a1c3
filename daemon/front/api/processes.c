/* Routes for commands. */
#include "common/timestamp.h"
#include "daemon/front/api/output-stream.h"
#include "daemon/front/api/routes.h"
#include "daemon/front/operations.h"
#include "daemon/front/transfer.h"

#include <signal.h>

enum {
    KEEP,
    KILL,
    REMOVE
};

typedef struct {
    Command command;
    int on_disconnect;
} Execution;

/* A command in the background takes all but the first. */
static const Field execution_fields[] = {
    {FIELD("on_disconnect", CHOICE, Execution, on_disconnect),
     .choices = (const char *const[]){[KEEP] = "keep", [KILL] = "kill", [REMOVE] = "remove", NULL}},
    {FIELD("argv", TEXTS, Execution, command.argv), .required = true},
    {FIELD("env", VARIABLES, Execution, command.env)},
    {FIELD("cwd", TEXT, Execution, command.cwd)},
    {FIELD("user", TEXT, Execution, command.user)},
    {FIELD("tag", TEXT, Execution, command.tag)},
    {FIELD("timeout_ms", INT, Execution, command.timeout_ms), .least = 1, .most = MAX_TIMEOUT_MS},
    {FIELD("spare_orphans", BOOL, Execution, command.spares_orphans)},
    {FIELD("stdin", BOOL, Execution, command.keeps_input)},
    {FIELD("pty", OBJECT, Execution, command.pty), .members = terminal_size_fields},
    {0},
};

bool post_exec(Context *context, GError **error)
{
    Execution execution = {0};

    if (!context_read_body(context, execution_fields, &execution, error) ||
        !context_begin_session(context, error))
        return false;

    g_autoptr(Output) output = output_of_new_command(context->session, &execution.command, error);
    if (output && output_reply_as_asked(context, output, error))
        return true;
    if (error_is(*error, ERROR_CANCELLED) && execution.on_disconnect == REMOVE)
        sandbox_remove(context->sandbox, &context->actor, false, NULL);
    if (error_is(*error, ERROR_CANCELLED) && execution.on_disconnect == KILL && output)
        output_kill_command(output);
    return false;
}

bool post_process(Context *context, GError **error)
{
    Execution execution = {0};
    int64_t pid;

    if (!context_read_body(context, execution_fields + 1, &execution, error) ||
        !context_begin_session(context, error) ||
        !commands_start(context->session, &execution.command, &pid, error))
        return false;

    return context_reply(context, 201, event_with(NULL, "pid", pid));
}

static json_object *describe(Context *context G_GNUC_UNUSED, void *item)
{
    const ProcessEntry *process = item;
    json_object *reply = json_object_new_object();

    message_set_int(reply, "pid", process->pid);
    json_object_object_add(reply, "argv", json_object_get(process->argv));
    message_set_string(reply, "cwd", process->cwd);
    message_set_string(reply, "user", process->user);
    message_set_string(reply, "tag", process->tag);
    message_set_bool(reply, "pty", process->pty);
    timestamp_set(reply, "started_at", process->started_ms);
    if (process->ended)
        exit_add_to(message_add_object(reply, "exit"), &process->exit);
    return reply;
}

bool get_processes(Context *context, GError **error)
{
    if (!context_begin_session(context, error))
        return false;

    g_autoptr(GPtrArray) list = guest_list_processes(context->session->caller, error);
    return context_reply_list(context, 200, list, describe);
}

/* Reads the pid in the path, and begins the session. */
static bool read_pid_and_begin(Context *context, int64_t *pid, GError **error)
{
    if (!g_ascii_string_to_signed(context->segments[1], 10, 1, INT32_MAX, pid, NULL))
        return fail(error, ERROR_INVALID, "'%.80s' is not a pid", context->segments[1]);
    return context_begin_session(context, error);
}

bool get_output(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("offset", INT, OutputPosition, offset), .most = INT64_MAX},
        {FIELD("follow", BOOL, OutputPosition, follow)},
        {0},
    };
    OutputPosition place = {0};

    if (!context_read_query(context, fields, &place, error) ||
        !read_pid_and_begin(context, &place.pid, error))
        return false;

    g_autoptr(Output) output = output_at(context->session, place, error);
    return output && output_stream_reply(context, output, error);
}

typedef struct {
    int64_t pid, signal;
    bool close;
} Parameters;

bool post_input(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD("close", BOOL, Parameters, close)}, {0}};
    Parameters asked = {0};

    if (!context_read_query(context, fields, &asked, error) ||
        !read_pid_and_begin(context, &asked.pid, error))
        return false;

    g_autoptr(Call) call =
        guest_open_input(context->session->caller, asked.pid, asked.close, error);
    return call && transfer_upload(context->request, call, error) && context_reply_empty(context);
}

bool post_signal(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("signal", INT, Parameters, signal), .least = 1, .most = NSIG - 1, .required = true},
        {0},
    };
    Parameters asked = {0};

    return context_read_body(context, fields, &asked, error) &&
           read_pid_and_begin(context, &asked.pid, error) &&
           commands_signal(context->session, asked.pid, asked.signal, error) &&
           context_reply_empty(context);
}

bool post_resize(Context *context, GError **error)
{
    TerminalSize size = {0};
    int64_t pid = 0;

    return context_read_body(context, terminal_size_fields, &size, error) &&
           read_pid_and_begin(context, &pid, error) &&
           guest_resize(context->session->caller, pid, size, error) && context_reply_empty(context);
}
