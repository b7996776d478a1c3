/* `hutch dashboard` prints the operator's URL for the dashboard. */
#include "cli/commands/commands.h"

static const Option token_options[] = {
    {"lifetime", 0, "DUR", read_duration, "lifetime_ms", "how long the URL works (default 8h)"},
    {0},
};

static const Option revoke_options[] = {
    {"revoke", 0, NULL, read_flag, "revoke", "end all URLs so far, and print none"},
    {0},
};

static bool dashboard(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "DELETE", .route = {"dashboard", "tokens"}};

    if (command_flag(invocation, "revoke"))
        return client_tell(invocation->client, &request, error);
    request.method = "POST";
    request.json = body;
    options_copy(token_options, invocation->options, body);
    return command_flag(invocation, "json") ? command_show(invocation, &request, error)
                                            : command_print(invocation, &request, "url", error);
}

const Command dashboard_commands[] = {
    {
        .name = "dashboard",
        .summary = "print a URL that opens the dashboard in a browser",
        .details = "It works on this machine, or through ssh -L. Whoever has it can enter every "
                   "sandbox.",
        .options = {token_options, revoke_options, listing_options},
        .run = dashboard,
    },
    {0},
};
