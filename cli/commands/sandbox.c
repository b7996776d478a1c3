/* Making, listing and ending sandboxes. */
#include "cli/commands/commands.h"
#include "cli/commands/network.h"
#include "common/errors.h"

const Option machine_options[] = {
    {"template", 't', "NAME", read_text, "template", "what to boot (default base)"},
    {"from", 0, "SNAPSHOT", read_text, "from", "start from a snapshot"},
    {"cold", 0, NULL, read_flag, "cold", "with --from: boot from its disk alone"},
    {"cpus", 0, "N", read_count, "cpus", "vCPUs, up to 32 (default: the template's, or 2)"},
    {"memory", 0, "SIZE", read_megabytes, "memory_mb",
     "128M to 64G (default: the template's, or 512M); an isolate, up to 2G"},
    {"disk", 0, "SIZE", read_megabytes, "disk_mb", "disk space for what it writes (default 4G)"},
    {"timeout", 0, "DUR", read_duration, "timeout_ms", "lifetime, up to 24h (default 5m)"},
    {"cpu-time", 0, "DUR", read_duration, "cpu_time_ms",
     "end it after this much CPU time; an isolate, in a request (30s)"},
    {"secret", 0, "NAME", read_repeated, "secrets", "let it use this secret; repeatable"},
    {"workspace", 0, "NAME[:ro]", read_mount, "workspaces", "put that workspace at /workspace"},
    {"dataset", 0, "NAME[:/PATH]", read_dataset, "datasets",
     "put that dataset at /data/NAME; repeatable"},
    {"metadata", 0, "KEY=VALUE", read_pair, "metadata", "a label of your own; repeatable"},
    NETWORK_OPTIONS,
    {"outbound", 0, "HOST=WORKER", read_pair, "outbound",
     "that worker answers its requests to HOST; repeatable"},
    {0},
};

/* Files come first, so that -e overrides them. */
const Option environment_options[] = {
    {"env-file", 0, "FILE", read_variable_file, "env", "variables as KEY=VALUE lines; repeatable"},
    {"env", 'e', "KEY[=VALUE]", read_variable, "env", "a variable; KEY alone passes yours"},
    {0},
};

static const Option keeping_options[] = {
    {"name", 0, "NAME", read_text, "name", "a name to use in place of the id"},
    {"on-timeout", 0, "end|pause", read_text, "on_timeout",
     "what its time-out does (default end; with --wake, pause)"},
    {"idle-pause", 0, "DUR", read_duration, "idle_pause_ms", "pause it when unused for this long"},
    {"wake", 0, NULL, read_flag, "wake", "resume it whenever it is used"},
    {0},
};

static bool read_duration_or_off(const char *text, json_object *values, const char *member,
                                 GError **error)
{
    return read_duration(g_ascii_strcasecmp(text, "off") == 0 ? "0" : text, values, member, error);
}

static bool read_no_wake(const char *text G_GNUC_UNUSED, json_object *values, const char *member,
                         GError **error)
{
    if (message_bool(values, member, false))
        return fail(error, ERROR_INVALID, "it contradicts --wake");
    message_set_bool(values, member, false);
    return true;
}

static const Option set_options[] = {
    {"on-timeout", 0, "end|pause", read_text, "on_timeout",
     "what its time-out does (with --wake, pause by default)"},
    {"idle-pause", 0, "DUR|off", read_duration_or_off, "idle_pause_ms",
     "pause it when unused for this long"},
    {"wake", 0, NULL, read_flag, "wake", "resume it whenever it is used"},
    {"no-wake", 0, NULL, read_no_wake, "wake", "leave it paused until `hutch resume`"},
    {0},
};

static const Option ls_options[] = {
    {"all", 'a', NULL, read_flag, "all", "include those that have ended"},
    {"quiet", 'q', NULL, read_flag, "quiet", "print only ids"},
    {0},
};

const Option force_options[] = {
    {"force", 'f', NULL, read_flag, "force", "discard workspace changes that cannot be saved"},
    {0},
};

static bool create(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "POST", .route = {"sandboxes"}, .json = body, .activity = "starting a sandbox"};

    for (const Option *const *table = invocation->command->options; *table; table++)
        options_copy(*table, invocation->options, body);
    return command_print(invocation, &request, "id", error);
}

static char *cell_state(json_object *row, const char *member)
{
    const char *reason = message_string(row, "reason", NULL);

    if (!reason && message_string(row, "unsaved", NULL))
        reason = "unsaved";
    if (!reason)
        return cell_text(row, member);
    return g_strdup_printf("%s (%s)", message_string(row, member, ""), reason);
}

static bool has_unsaved(json_object *rows)
{
    for (size_t i = 0; i < list_length(rows); i++)
        if (message_string(json_object_array_get_idx(rows, i), "unsaved", NULL))
            return true;
    return false;
}

static bool list(Invocation *invocation, GError **error)
{
    Request request = {
        .route = {"sandboxes"},
        .query = {{"all", command_flag(invocation, "all") ? "true" : NULL}},
    };

    if (command_flag(invocation, "json"))
        return command_show(invocation, &request, error);
    if (command_flag(invocation, "quiet"))
        return command_print(invocation, &request, "id", error);

    auto_json json_object *rows = client_ask(invocation->client, &request, error);
    if (!rows)
        return false;

    const Column columns[] = {
        {"ID", "id", cell_text},
        {"NAME", "name", cell_text},
        {"STATE", "state", cell_state},
        {"TEMPLATE", "template", cell_text},
        {"MEMORY", "memory_mb", cell_megabytes},
        {"AGE", "created_at", cell_time_since},
        {"LEFT", "expires_at", cell_time_until},
        has_unsaved(rows) ? (Column){"UNSAVED", "unsaved", cell_text} : (Column){0},
        {0},
    };
    table_print(columns, rows);
    return true;
}

static bool inspect(Invocation *invocation, GError **error)
{
    return command_show(invocation, &(Request){.route = {"sandboxes", invocation->arguments[0]}},
                        error);
}

static bool set_timeout(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "POST",
                       .route = {"sandboxes", invocation->arguments[0], "timeout"},
                       .json = body};

    return read_duration(invocation->arguments[1], body, "timeout_ms", error) &&
           client_tell(invocation->client, &request, error);
}

static bool set_pausing(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "PATCH", .route = {"sandboxes", invocation->arguments[0]}, .json = body};

    options_copy(set_options, invocation->options, body);
    if (json_object_object_length(body) == 0)
        return fail(error, ERROR_INVALID,
                    "nothing to set: give --wake, --no-wake, --idle-pause or --on-timeout");
    return client_tell(invocation->client, &request, error);
}

static bool remove_each(Invocation *invocation, GError **error)
{
    return command_remove_each(invocation, "sandboxes", error);
}

const Command sandbox_commands[] = {
    {
        .name = "create",
        .usage = "[OPTIONS]",
        .summary = "start a sandbox and print its id",
        .details = "If a sandbox has that --name already, its id is printed and it stays as it is.",
        .options = {keeping_options, machine_options, environment_options},
        .run = create,
    },
    {
        .name = "ls",
        .summary = "list sandboxes",
        .options = {ls_options, listing_options},
        .run = list,
    },
    {
        .name = "inspect",
        .usage = "ID",
        .summary = "print all that is known of a sandbox, as JSON",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = inspect,
    },
    {
        .name = "timeout",
        .usage = "ID DUR",
        .summary = "set a sandbox's lifetime, counted from now",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = set_timeout,
    },
    {
        .name = "set",
        .usage = "[OPTIONS] ID",
        .summary = "change when a sandbox pauses and wakes by itself",
        .details = "The sandbox may be running or paused. What you leave out stays as it is.",
        .options = {set_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = set_pausing,
    },
    {
        .name = "rm",
        .usage = "[--force] ID...",
        .summary = "end sandboxes and delete their files",
        .details = "One whose changes to a workspace cannot be saved is paused instead.",
        .options = {force_options},
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = remove_each,
    },
    {0},
};
