/* The commands that list and watch changes to a sandbox's files. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/lines.h"
#include "common/errors.h"

static const Option watch_options[] = {
    {"shallow", 0, NULL, read_flag, "shallow", "leave out what happens in subdirectories"},
    {"user", 'u', "USER", read_text, "user", "watch as USER (default: the template's)"},
    {0},
};

static bool diff(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"CHANGE", "change", cell_text},
        {"PATH", "path", cell_text},
        {0},
    };
    Request request = {.route = {"sandboxes", invocation->arguments[0], "changes"},
                       .activity = "comparing"};

    return command_list(invocation, &request, columns, error);
}

static bool show_event(json_object *event, void *invocation, GError **error G_GNUC_UNUSED)
{
    const char *kind = message_string(event, "event", NULL);

    if (message_string(event, "watching", NULL))
        display_notice("watching %s", message_string(event, "watching", NULL));
    else if (kind && command_flag(invocation, "json"))
        display_json_line(event);
    else if (kind)
        display_line("%-6s  %s", kind, message_string(event, "path", ""));
    return true;
}

static bool watch(Invocation *invocation, GError **error)
{
    Request request = {
        .route = {"sandboxes", invocation->arguments[0], "watch"},
        .query = {{"path", invocation->arguments[1] ?: "."},
                  {"user", message_string(invocation->options, "user", NULL)},
                  {"recursive", command_flag(invocation, "shallow") ? NULL : "true"}},
    };

    return lines_receive(invocation->client, &request, show_event, invocation, error) &&
           fail(error, ERROR_FAILED, "the daemon ended the watch");
}

const Command change_commands[] = {
    {
        .name = "diff",
        .usage = "ID",
        .summary = "list the files that differ from the sandbox's template",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = diff,
    },
    {
        .name = "watch",
        .usage = "ID [PATH]",
        .summary = "print changes beneath a directory as they happen",
        .details = "PATH starts at the user's home, and is that by default. Ctrl-C ends the watch.",
        .options = {watch_options, listing_options},
        .min_arguments = 1,
        .max_arguments = 2,
        .run = watch,
    },
    {0},
};
