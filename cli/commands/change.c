/* What has changed among a sandbox's files, and what is changing. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "common/errors.h"

#include <stdio.h>
#include <string.h>

enum {
    LONGEST_EVENT = 1024 * 1024
};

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
                       .doing = "comparing"};

    return command_list(invocation, &request, columns, error);
}

static bool show_event(const char *line, size_t length, bool as_json, GError **error)
{
    auto_json json_object *event = message_parse(line, length, NULL);
    json_object *report = message_member(event, "error", json_type_object);
    const char *kind = message_string(event, "event", NULL);

    if (report)
        return fail_as_reported(error, report);
    if (message_string(event, "watching", NULL))
        display_notice("watching %s", message_string(event, "watching", NULL));
    else if (kind && as_json)
        display_json_line(event);
    else if (kind)
        display_line("%-6s  %s", kind, message_string(event, "path", ""));
    return fflush(stdout) == 0 || fail_errno(error, "cannot write standard output");
}

/* Leaves in TEXT the start of a line whose end has not come yet. */
static bool show_whole_lines(GString *text, bool as_json, GError **error)
{
    const char *start = text->str;

    for (const char *end; (end = strchr(start, '\n')); start = end + 1)
        if (!show_event(start, end - start, as_json, error))
            return false;
    g_string_erase(text, 0, start - text->str);
    return text->len <= LONGEST_EVENT ||
           fail(error, ERROR_FAILED, "the daemon sent an endless line");
}

static bool watch(Invocation *invocation, GError **error)
{
    Request request = {
        .route = {"sandboxes", invocation->arguments[0], "watch"},
        .query = {{"path", invocation->arguments[1] ?: "."},
                  {"user", message_string(invocation->options, "user", NULL)},
                  {"recursive", command_flag(invocation, "shallow") ? NULL : "true"}},
    };
    g_autoptr(Call) call = call_new(invocation->client, &request);
    g_autoptr(GString) text = g_string_new("");
    const void *data;
    ssize_t count;

    while ((count = call_receive(call, &data, error)) > 0)
        if (!show_whole_lines(g_string_append_len(text, data, count),
                              command_flag(invocation, "json"), error))
            return false;
    return count == 0 && fail(error, ERROR_FAILED, "the daemon ended the watch");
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
