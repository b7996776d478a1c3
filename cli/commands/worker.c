/* Programs that serve HTTP from isolates. */
#include "cli/commands/commands.h"
#include "cli/commands/network.h"
#include "cli/display.h"
#include "cli/lines.h"
#include "cli/owner.h"
#include "cli/program.h"
#include "common/errors.h"

static const Option deploy_options[] = {
    {"public", 0, NULL, read_flag, "public", "let anyone who has its URL call it"},
    {"fresh", 0, NULL, read_flag, "fresh", "give every request a new isolate"},
    {"memory", 0, "SIZE", read_megabytes, "memory_mb", "for each isolate, up to 2G (default 128M)"},
    {"cpu-time", 0, "DUR", read_duration, "cpu_time_ms",
     "for each request, up to 5m (default 30s)"},
    {"max-isolates", 0, "N", read_count, "max_isolates", "most at once (default 32)"},
    {"idle-timeout", 0, "DUR", read_duration, "idle_timeout_ms",
     "end an isolate unused for this long (default 30s)"},
    {"secret", 0, "NAME", read_repeated, "secrets", "let it use this secret; repeatable"},
    {"workspace", 0, "NAME[:ro]", read_mount, "workspaces", "give it that one as env.WORKSPACE"},
    {"outbound", 0, "HOST=WORKER", read_pair, "outbound",
     "that worker answers its requests to HOST; repeatable"},
    NETWORK_OPTIONS,
    {0},
};

static const Option logs_options[] = {
    {"follow", 'f', NULL, read_flag, "follow", "keep printing new entries"},
    {"tail", 'n', "N", read_lines, "tail", "begin with the last N entries"},
    {0},
};

static json_object *find_version(json_object *worker, int64_t number)
{
    json_object *versions = json_object_object_get(worker, "versions");

    for (size_t i = 0; i < list_length(versions); i++)
        if (message_int(json_object_array_get_idx(versions, i), "version", 0) == number)
            return json_object_array_get_idx(versions, i);
    return NULL;
}

static const char *option_for(const char *member)
{
    const Option *option = deploy_options;

    while (option->name && !g_str_equal(option->member, member))
        option++;
    return option->name ?: "env";
}

/* A deploy has only the options that it gives, which may be a surprise. */
static void mention_dropped_options(json_object *worker)
{
    json_object *version = find_version(worker, message_int(worker, "version", 0));
    int64_t previous = message_int(version, "previous", 0);
    json_object *before =
        message_member(find_version(worker, previous), "options", json_type_object);
    g_autoptr(GString) dropped = g_string_new(NULL);

    if (!before)
        return;
    json_object_object_foreach (before, member, value) {
        (void)value;
        if (!json_object_object_get(json_object_object_get(version, "options"), member))
            g_string_append_printf(dropped, " --%s", option_for(member));
    }
    if (dropped->len > 0)
        display_notice("options that version %ld had, and this one has not:%s", previous,
                       dropped->str);
}

static bool print_url(const Invocation *invocation, json_object *worker)
{
    if (command_flag(invocation, "json"))
        display_json(worker);
    else
        display_line("%s", message_string(worker, "url", ""));
    return true;
}

/* A mistake in the code comes with its source line or its stack. Prints all but the last line,
 * which stays the error's message. */
static json_object *ask_to_load(Invocation *invocation, const Request *request, GError **error)
{
    json_object *worker = client_ask(invocation->client, request, error);

    for (char *end; !worker && (end = strchr((*error)->message, '\n'));) {
        display_notice("%.*s", (int)(end - (*error)->message), (*error)->message);
        memmove((*error)->message, end + 1, strlen(end));
    }
    return worker;
}

static bool deploy(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "PUT",
                       .route = {"workers", invocation->arguments[0]},
                       .json = body,
                       .activity = "deploying"};
    Upload upload = {invocation->client, "uploading", .tenant = owner_tenant(invocation)};

    options_copy(deploy_options, invocation->options, body);
    options_copy(environment_options, invocation->options, body);
    options_copy(owner_options, invocation->options, body);
    if (!program_add_to(body, invocation->arguments[1], &upload, error))
        return false;

    auto_json json_object *worker = ask_to_load(invocation, &request, error);
    if (worker)
        mention_dropped_options(worker);
    return worker && print_url(invocation, worker);
}

static bool roll_back(Invocation *invocation, GError **error)
{
    const char *version = invocation->arguments[1];
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "POST",
                       .route = {"workers", invocation->arguments[0], "rollback"},
                       .json = body,
                       .activity = "rolling back"};

    options_copy(owner_options, invocation->options, body);
    if (version && !read_count(version + (*version == 'v'), body, "version", error))
        return fail_within(error, "VERSION");

    auto_json json_object *worker = ask_to_load(invocation, &request, error);
    if (worker)
        display_notice("version %ld serves, and is %s", message_int(worker, "version", 0),
                       message_bool(worker, "public", false) ? "public" : "private");
    return worker && print_url(invocation, worker);
}

static Request request_for(const Invocation *invocation)
{
    return (Request){.route = {"workers", invocation->arguments[0]},
                     .query = {{"tenant", owner_tenant(invocation)}}};
}

static char *cell_length(json_object *row, const char *member)
{
    return g_strdup_printf("%zu", list_length(json_object_object_get(row, member)));
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", "name", cell_text},
        {"TENANT", "tenant", cell_text},
        {"STATE", "state", cell_text},
        {"VERSION", "version", cell_text},
        {"ISOLATES", "isolates", cell_length},
        {"DEPLOYED", "deployed_at", cell_time_since},
        {"URL", "url", cell_text},
        {0},
    };
    Request request = request_for(invocation);

    return command_list(invocation, &request, columns, error);
}

static bool inspect(Invocation *invocation, GError **error)
{
    Request request = request_for(invocation);

    return command_show(invocation, &request, error);
}

static bool show_url(Invocation *invocation, GError **error)
{
    Request request = request_for(invocation);

    return command_print(invocation, &request, "url", error);
}

static char *cell_version(json_object *row, const char *member)
{
    return g_strdup_printf("%ld%s", message_int(row, member, 0),
                           message_bool(row, "current", false) ? " (serves)" : "");
}

static char *cell_options(json_object *row, const char *member)
{
    return g_strdup(message_text(json_object_object_get(row, member), NULL));
}

static bool list_versions(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"VERSION", "version", cell_version}, {"AGE", "created_at", cell_time_since},
        {"SIZE", "size_bytes", cell_bytes},   {"KEY", "key", cell_text},
        {"OPTIONS", "options", cell_options}, {0},
    };
    Request request = request_for(invocation);
    auto_json json_object *worker = client_ask(invocation->client, &request, error);

    if (worker && command_flag(invocation, "json"))
        display_json(json_object_object_get(worker, "versions"));
    else if (worker)
        table_print(columns, json_object_object_get(worker, "versions"));
    return worker != NULL;
}

/* Later lines are indented, so that no text can pass for an entry of its own. */
static void print_text(json_object *entry)
{
    g_auto(GStrv) lines = g_strsplit(message_string(entry, "text", ""), "\n", -1);
    bool is_from_hutch = g_str_equal(message_string(entry, "source", ""), "hutch");

    display_line("%s  v%ld  %-5s  %s", message_string(entry, "time", ""),
                 message_int(entry, "version", 0),
                 is_from_hutch ? "hutch" : message_string(entry, "level", ""), *lines ?: "");
    for (guint i = 1; *lines && lines[i]; i++)
        display_line("    %s", lines[i]);
}

static bool print_entry(json_object *entry, void *invocation, GError **error G_GNUC_UNUSED)
{
    if (command_flag(invocation, "json"))
        display_json_line(entry);
    else
        print_text(entry);
    return true;
}

static bool logs(Invocation *invocation, GError **error)
{
    Request request = {
        .route = {"workers", invocation->arguments[0], "logs"},
        .query = {{"tenant", owner_tenant(invocation)},
                  {"last", message_string(invocation->options, "tail", NULL)},
                  {"follow", command_flag(invocation, "follow") ? "true" : NULL}},
    };

    return lines_receive(invocation->client, &request, print_entry, invocation, error);
}

static bool remove_each(Invocation *invocation, GError **error)
{
    return command_remove_each(invocation, "workers", error);
}

const Command worker_commands[] = {
    {
        .name = "worker deploy",
        .usage = "[OPTIONS] NAME FILE|DIR",
        .summary = "serve a module's fetch handler, and print its URL",
        .details = "Deploying a name again makes a new version at the same URL. It has only the\n"
                   "options given here, and none of the last version's. A version that does not\n"
                   "load changes nothing.",
        .options = {deploy_options, environment_options, owner_options, listing_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = deploy,
    },
    {
        .name = "worker ls",
        .summary = "list workers",
        .options = {listing_options, owner_options},
        .run = list,
    },
    {
        .name = "worker url",
        .usage = "WORKER",
        .summary = "print a worker's URL, with your token if it is private",
        .options = {owner_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = show_url,
    },
    {
        .name = "worker inspect",
        .usage = "WORKER",
        .summary = "print all that is known of a worker, as JSON",
        .options = {listing_options, owner_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = inspect,
    },
    {
        .name = "worker logs",
        .usage = "[-f] [-n N] WORKER",
        .summary = "print a worker's console and its uncaught errors",
        .details = "A worker keeps at least its last megabyte of entries.",
        .options = {logs_options, listing_options, owner_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = logs,
    },
    {
        .name = "worker versions",
        .usage = "WORKER",
        .summary = "list the versions that a worker keeps",
        .options = {listing_options, owner_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = list_versions,
    },
    {
        .name = "worker rollback",
        .usage = "WORKER [VERSION]",
        .summary = "serve an earlier version again, with its options",
        .details = "Without VERSION, it is the one that the present version replaced.",
        .options = {listing_options, owner_options},
        .min_arguments = 1,
        .max_arguments = 2,
        .run = roll_back,
    },
    {
        .name = "worker rm",
        .usage = "WORKER...",
        .summary = "remove workers, with their URLs, versions and logs",
        .options = {owner_options},
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = remove_each,
    },
    {0},
};
