/* `hutch mcp`, the Model Context Protocol server. */
#include "cli/commands/commands.h"
#include "cli/mcp/server.h"
#include "common/errors.h"

enum {
    DEFAULT_IDLE_MS = 60 * 60 * 1000
};

static const Option session_options[] = {
    {"sandbox", 0, "ID", read_text, "sandbox", "work in this sandbox, in place of a new one"},
    {"keep", 0, NULL, read_flag, "keep", "leave the sandboxes and snapshots at the end"},
    {0},
};

static bool serve(Invocation *invocation, GError **error)
{
    auto_json json_object *creation = json_object_new_object();

    message_set_int(creation, "timeout_ms", DEFAULT_IDLE_MS);
    for (const Option *const *table = invocation->command->options + 1; *table; table++)
        options_copy(*table, invocation->options, creation);

    Session *session =
        session_new(invocation, creation, message_string(invocation->options, "sandbox", NULL));
    bool served = mcp_serve(session, error);
    if (!session_end(session, command_flag(invocation, "keep")))
        invocation->exit_status = EXIT_HUTCH_FAILED;
    return served;
}

const Command mcp_commands[] = {
    {
        .name = "mcp",
        .usage = "[OPTIONS]",
        .summary = "serve a sandbox to a model, by the Model Context Protocol",
        .details = "An MCP client starts this, and speaks on its standard input and output. Here\n"
                   "--timeout counts from the latest call, and is an hour by default.",
        .options = {session_options, machine_options, environment_options},
        .run = serve,
    },
    {0},
};
