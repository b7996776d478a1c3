/* The commands that a sandbox keeps running. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/notices.h"
#include "cli/playback.h"
#include "cli/process.h"
#include "common/errors.h"

bool read_lines(const char *text, json_object *values, const char *member, GError **error)
{
    if (!g_ascii_string_to_signed(text, 10, 0, INT_MAX, NULL, NULL))
        return fail(error, ERROR_INVALID, "'%s' is not a whole number from 0 up", text);
    return read_text(text, values, member, error);
}

static const Option start_options[] = {
    {"restart", 0, "WHEN", read_text, "restart", "always (default), on-failure or never"},
    {"stop-timeout", 0, "DUR", read_duration, "stop_timeout_ms",
     "how long it gets to end cleanly (default 10s)"},
    {0},
};

static const Option stop_options[] = {
    {"timeout", 0, "DUR", read_duration, "timeout_ms",
     "kill it after this long (default: its --stop-timeout)"},
    {0},
};

static const Option logs_options[] = {
    {"follow", 'f', NULL, read_flag, "follow", "keep printing, through restarts, until it stops"},
    {"tail", 'n', "N", read_lines, "tail", "begin with the last N lines"},
    {0},
};

static bool send_change(Invocation *invocation, const Request *request, GError **error)
{
    auto_json json_object *service = client_ask(invocation->client, request, error);

    if (service && command_flag(invocation, "json"))
        display_json(service);
    return service && notices_show(service, true, error);
}

static bool act(Invocation *invocation, const char *action, const char *activity, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "POST",
        .route = {"sandboxes", invocation->arguments[0], "services", invocation->arguments[1],
                  action},
        .json = body,
        .activity = activity,
    };

    options_copy(stop_options, invocation->options, body);
    return send_change(invocation, &request, error);
}

static bool start(Invocation *invocation, GError **error)
{
    char **words = invocation->arguments + 2;
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "POST",
                       .route = {"sandboxes", invocation->arguments[0], "services"},
                       .json = body};

    options_copy(start_options, invocation->options, body);
    options_copy(identity_options, invocation->options, body);
    options_copy(environment_options, invocation->options, body);
    if (!*words && json_object_object_length(body) > 0)
        return fail(error, ERROR_INVALID,
                    "options define a service anew, so give its command too, after --");
    if (!*words)
        return act(invocation, "start", NULL, error);

    message_set_string(body, "name", invocation->arguments[1]);
    for (json_object *argv = message_add_array(body, "argv"); *words; words++)
        json_object_array_add(argv, json_object_new_string(*words));
    return send_change(invocation, &request, error);
}

static bool restart(Invocation *invocation, GError **error)
{
    return act(invocation, "restart", "restarting", error);
}

static bool stop(Invocation *invocation, GError **error)
{
    return act(invocation, "stop", "stopping", error);
}

static bool remove_service(Invocation *invocation, GError **error)
{
    g_autofree char *timeout = cell_text(invocation->options, "timeout_ms");
    Request request = {
        .method = "DELETE",
        .route = {"sandboxes", invocation->arguments[0], "services", invocation->arguments[1]},
        .query = {{"timeout_ms", timeout}},
        .activity = "stopping",
    };

    return send_change(invocation, &request, error);
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", "name", cell_text},         {"STATE", "state", cell_text},
        {"PID", "pid", cell_text},           {"UP", "started_at", cell_time_since},
        {"RESTARTS", "restarts", cell_text}, {"LAST EXIT", "last_exit", cell_exit},
        {"COMMAND", "argv", cell_command},   {0},
    };
    Request request = {.route = {"sandboxes", invocation->arguments[0], "services"}};

    return command_list(invocation, &request, columns, error);
}

static bool logs(Invocation *invocation, GError **error)
{
    Playback playback = {
        .sandbox = invocation->arguments[0],
        .service = invocation->arguments[1],
        .tail = message_string(invocation->options, "tail", NULL),
        .follow = command_flag(invocation, "follow"),
        .allow_gaps = true,
    };
    bool played = playback_attach(invocation->client, &playback, error);

    json_object_put(playback.exit);
    return played;
}

const Command service_commands[] = {
    {
        .name = "service start",
        .usage = "[OPTIONS] ID NAME -- COMMAND...\nID NAME",
        .summary = "keep a command running in a sandbox",
        .details =
            "It is started again whenever it ends, after 0.1 to 30 seconds, and each exit is\n"
            "an event. Without COMMAND, a service that was stopped starts as it was.",
        .options = {start_options, environment_options, identity_options, listing_options},
        .min_arguments = 2,
        .max_arguments = ANY_NUMBER,
        .last_own_argument = 3,
        .run = start,
    },
    {
        .name = "service ls",
        .usage = "ID",
        .summary = "list a sandbox's services",
        .details = "A template's start command is the service `start`.",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = list,
    },
    {
        .name = "service logs",
        .usage = "[-f] [-n N] ID NAME",
        .summary = "print the output of all of a service's runs",
        .details = "A sandbox keeps the last 2 MB of each service's output.",
        .options = {logs_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = logs,
    },
    {
        .name = "service restart",
        .usage = "ID NAME",
        .summary = "stop a service and start it again",
        .options = {listing_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = restart,
    },
    {
        .name = "service stop",
        .usage = "[--timeout DUR] ID NAME",
        .summary = "end a service, and keep its log",
        .details = "Its processes get TERM, and KILL if they are still there after the time-out.",
        .options = {stop_options, listing_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = stop,
    },
    {
        .name = "service rm",
        .usage = "[--timeout DUR] ID NAME",
        .summary = "stop a service and forget it",
        .options = {stop_options, listing_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = remove_service,
    },
    {0},
};
