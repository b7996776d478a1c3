/* The commands that check and drain the daemon's host. */
#include "cli/commands/commands.h"
#include "cli/display.h"

#include <stdlib.h>

/* The text of a string or a number. */
static const char *text_of(json_object *object, const char *member)
{
    return json_object_get_string(json_object_object_get(object, member)) ?: "-";
}

static void print_machines(json_object *status)
{
    if (g_str_equal(text_of(status, "accelerator"), "none"))
        display_line("machines   none; `hutch doctor` says why");
    else
        display_line("machines   QEMU %s, %s, %s, launcher %s", text_of(status, "qemu_version"),
                     text_of(status, "accelerator"), text_of(status, "transport"),
                     text_of(status, "launcher"));
}

static void print_load(json_object *status)
{
    json_object *sandboxes = json_object_object_get(status, "sandboxes");
    json_object *capacity = json_object_object_get(status, "capacity");
    g_autofree char *reserved = cell_megabytes(capacity, "memory_reserved_mb");
    g_autofree char *memory = cell_megabytes(capacity, "memory_mb");

    display_line("sandboxes  %ld running (at most %s), %s paused",
                 message_int(sandboxes, "running", 0) -
                     message_int(json_object_object_get(status, "isolates"), "running", 0),
                 text_of(capacity, "sandboxes"), text_of(sandboxes, "paused"));
    display_line("memory     %s reserved of %s", reserved ?: "-", memory ?: "-");
}

static void print_isolates(json_object *status)
{
    json_object *pool = json_object_object_get(status, "isolate_pool");
    json_object *isolates = json_object_object_get(status, "isolates");

    display_line("isolates   %s running (at most %s), %s of %s ready in the pool",
                 text_of(isolates, "running"), text_of(isolates, "limit"), text_of(pool, "ready"),
                 text_of(pool, "size"));
}

static void print_pool(json_object *pool)
{
    g_autofree char *memory = cell_megabytes(pool, "memory_mb");

    display_line("pool       %s of %s ready: %s, %s vCPUs, %s", text_of(pool, "ready"),
                 text_of(pool, "size"), text_of(pool, "template"), text_of(pool, "cpus"),
                 memory ?: "-");
}

static void print_host(json_object *status)
{
    json_object *pools = json_object_object_get(status, "pools");
    json_object *warnings = json_object_object_get(status, "warnings");

    display_line("hutchd     %s, pid %s", text_of(status, "version"), text_of(status, "pid"));
    display_line("state      %s", text_of(status, "state_dir"));
    if (message_string(status, "listen", NULL))
        display_line("listens    %s", text_of(status, "listen"));
    print_machines(status);
    print_load(status);
    print_isolates(status);
    if (message_bool(status, "draining", false))
        display_line("draining   until hutchd restarts, or `hutch drain --cancel`");
    for (size_t i = 0; i < list_length(pools); i++)
        print_pool(json_object_array_get_idx(pools, i));
    for (size_t i = 0; i < list_length(warnings); i++)
        display_line("warning    %s",
                     json_object_get_string(json_object_array_get_idx(warnings, i)) ?: "-");
}

static void print_tenants_share(json_object *status)
{
    json_object *sandboxes = json_object_object_get(status, "sandboxes");

    display_line("hutchd     %s", text_of(status, "version"));
    display_line("tenant     %s", text_of(status, "tenant"));
    print_machines(status);
    display_line("sandboxes  %s running, %s paused", text_of(sandboxes, "running"),
                 text_of(sandboxes, "paused"));
}

static bool show_status(Invocation *invocation, GError **error)
{
    Request request = {.route = {"status"}, .activity = "waiting for hutchd"};

    if (command_flag(invocation, "json"))
        return command_show(invocation, &request, error);

    auto_json json_object *status = client_ask(invocation->client, &request, error);
    if (status)
        (message_string(status, "tenant", NULL) ? print_tenants_share : print_host)(status);
    return status != NULL;
}

static void print_check(json_object *check)
{
    display_line("%-8s %s: %s", text_of(check, "status"), text_of(check, "check"),
                 text_of(check, "detail"));
    if (message_string(check, "fix", NULL))
        display_line("%-8s fix: %s", "", text_of(check, "fix"));
}

static bool doctor(Invocation *invocation, GError **error)
{
    auto_json json_object *checks = client_ask(
        invocation->client, &(Request){.route = {"doctor"}, .activity = "checking"}, error);

    if (!checks)
        return false;
    if (command_flag(invocation, "json"))
        display_json(checks);
    for (size_t i = 0; i < list_length(checks); i++) {
        json_object *check = json_object_array_get_idx(checks, i);

        if (!command_flag(invocation, "json"))
            print_check(check);
        if (g_str_equal(text_of(check, "status"), "failed"))
            invocation->exit_status = EXIT_FAILURE;
    }
    return true;
}

static bool drain(Invocation *invocation, GError **error)
{
    bool cancel = command_flag(invocation, "cancel");
    const char *done = cancel ? "resumed" : "paused";
    Request request = {
        .method = cancel ? "DELETE" : "POST",
        .route = {"drain"},
        .activity = cancel ? "resuming" : "pausing",
    };
    auto_json json_object *answer = client_ask(invocation->client, &request, error);

    if (answer)
        display_line("%s %s", text_of(answer, done), done);
    return answer != NULL;
}

static const Option drain_options[] = {
    {"cancel", 0, NULL, read_flag, "cancel", "admit sandboxes again, and resume those drained"},
    {0},
};

const Command host_commands[] = {
    {
        .name = "status",
        .summary = "show the daemon, its load and its warm pools",
        .options = {listing_options},
        .run = show_status,
    },
    {
        .name = "doctor",
        .summary = "check the host, try a sandbox, and say how to fix what is wrong",
        .details = "The exit status is 1 if a check failed. Warnings do not count.",
        .options = {listing_options},
        .run = doctor,
    },
    {
        .name = "drain",
        .summary = "pause every sandbox and start no more, before the host restarts",
        .details = "The next daemon resumes them, each with the lifetime that it had left.",
        .options = {drain_options},
        .run = drain,
    },
    {0},
};
