/* `hutch events` and `hutch audit`. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/lines.h"
#include "common/errors.h"

const Option subject_options[] = {
    {"tenant", 0, "NAME", read_text, "tenant", "only that tenant's"},
    {"sandbox", 0, "ID", read_text, "sandbox", "only that sandbox's, even if it is gone"},
    {"since", 0, "TIME", read_text, "since", "such as 2h, today or 2026-03-01 (in UTC)"},
    {"until", 0, "TIME", read_text, "until", "the first moment to leave out"},
    {0},
};

static const Option record_options[] = {
    {"type", 0, "TYPE,...", read_text, "type", "such as network, or command.started"},
    {"last", 'n', "N", read_count, "last", "only the latest N"},
    {"follow", 'f', NULL, read_flag, "follow", "keep printing new ones"},
    {0},
};

static const Option audit_options[] = {
    {"verify", 0, NULL, read_flag, "verify", "check that no record was altered, removed or lost"},
    {0},
};

Request subject_request(Invocation *invocation, const char *route, const Option *more)
{
    const Option *tables[] = {subject_options, more};
    Request request = {.route = {route},
                       .query = {{"task", message_string(invocation->options, "task", NULL)}}};
    size_t count = 1;

    message_set_string(invocation->options, "sandbox", invocation->arguments[0]);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const Option *option = tables[i]; option->name; option++, count++) {
            request.query[count].name = option->member;
            request.query[count].value =
                json_object_get_string(json_object_object_get(invocation->options, option->member));
        }
    }
    return request;
}

static bool print_json(json_object *line, void *unused G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    display_json_line(line);
    return true;
}

/* An event without a sandbox shows its tenant in that column. */
static bool print_event(json_object *event, void *unused G_GNUC_UNUSED,
                        GError **error G_GNUC_UNUSED)
{
    display_line("%.19sZ  %-12.12s  %-19s  %s", message_string(event, "time", ""),
                 message_string(event, "sandbox", message_string(event, "tenant", "-")),
                 message_string(event, "type", ""), message_string(event, "summary", ""));
    return true;
}

static bool print_records(Invocation *invocation, const char *route, LineHandler *print,
                          GError **error)
{
    Request request = subject_request(invocation, route, record_options);

    return lines_receive(invocation->client, &request, print, NULL, error);
}

static bool show_events(Invocation *invocation, GError **error)
{
    return print_records(invocation, "events",
                         command_flag(invocation, "json") ? print_json : print_event, error);
}

static bool is_whole(json_object *report)
{
    return list_length(json_object_object_get(report, "problems")) == 0 &&
           message_int(report, "lost", 0) == 0;
}

static void print_report(json_object *report)
{
    json_object *problems = message_member(report, "problems", json_type_array);
    const char *trail = message_string(report, "trail", "");
    int64_t first = message_int(report, "first", 0), last = message_int(report, "last", 0);
    int64_t lost = message_int(report, "lost", 0);

    for (size_t i = 0; i < list_length(problems); i++)
        display_line("%s: %s", trail,
                     json_object_get_string(json_object_array_get_idx(problems, i)));
    if (lost > 0)
        display_line("%s: events are missing: %ld could not be written", trail, lost);
    if (is_whole(report) && first <= last)
        display_line("%s: records %ld to %ld are intact, and end in %s", trail, first, last,
                     message_string(report, "hash", ""));
}

static bool verify(Invocation *invocation, GError **error)
{
    Request request = subject_request(invocation, "audit", record_options);

    for (size_t i = 0; i < G_N_ELEMENTS(request.query); i++)
        if ((request.query[i].value && !g_str_equal(request.query[i].name, "tenant")))
            return fail(error, ERROR_INVALID,
                        "--verify checks whole trails, so its only filter is --tenant");
    request.route[1] = "verification";
    request.activity = "verifying";

    auto_json json_object *reports = client_ask(invocation->client, &request, error);
    for (size_t i = 0; i < list_length(reports); i++) {
        json_object *report = json_object_array_get_idx(reports, i);

        (command_flag(invocation, "json") ? display_json_line : print_report)(report);
        if (!is_whole(report))
            invocation->exit_status = 1;
    }
    return reports != NULL;
}

static bool show_audit(Invocation *invocation, GError **error)
{
    return command_flag(invocation, "verify")
               ? verify(invocation, error)
               : print_records(invocation, "audit", print_json, error);
}

const Command event_commands[] = {
    {
        .name = "events",
        .usage = "[OPTIONS] [ID]",
        .summary = "show what has happened lately, such as network denials",
        .details = "Without --since or --last, it shows the latest 100. --task is a filter here.",
        .options = {subject_options, record_options, listing_options},
        .max_arguments = 1,
        .run = show_events,
    },
    {
        .name = "audit",
        .usage = "[OPTIONS] [ID]\n--verify [--tenant NAME]",
        .summary = "print the audit trail as JSON Lines, or verify it",
        .details = "--task is a filter here. --verify exits with 1 if it finds a problem.",
        .options = {subject_options, record_options, audit_options, listing_options},
        .max_arguments = 1,
        .run = show_audit,
    },
    {0},
};
