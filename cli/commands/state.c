/* The commands that pause, resume, fork and roll back a sandbox. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/notices.h"

static const Option resume_options[] = {
    {"cold", 0, NULL, read_flag, "cold", "boot from its disk alone; processes are lost"},
    {"timeout", 0, "DUR", read_duration, "timeout_ms", "its lifetime from now on"},
    {0},
};

static const Option fork_options[] = {
    {"count", 'n', "N", read_count, "count", "how many, up to 64 (default 1)"},
    {"timeout", 0, "DUR", read_duration, "timeout_ms", "their lifetime"},
    {"share-workspaces", 0, NULL, read_flag, "share_workspaces",
     "write to the same workspaces as the sandbox"},
    {0},
};

static Request action(const Invocation *invocation, const char *name, json_object *body,
                      const char *activity)
{
    return (Request){
        .method = "POST",
        .route = {"sandboxes", invocation->arguments[0], name},
        .json = body,
        .activity = activity,
    };
}

static bool pause_sandbox(Invocation *invocation, GError **error)
{
    Request request = action(invocation, "pause", NULL, "pausing");
    auto_json json_object *paused = client_ask(invocation->client, &request, error);
    const char *unsaved = message_string(paused, "unsaved", NULL);

    if (unsaved)
        display_notice("%s. They are kept in the paused sandbox", unsaved);
    return paused != NULL;
}

static bool resume_sandbox(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = action(invocation, "resume", body, "resuming");

    options_copy(resume_options, invocation->options, body);
    return client_tell(invocation->client, &request, error);
}

static bool fork_sandbox(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = action(invocation, "fork", body, "forking");

    options_copy(fork_options, invocation->options, body);
    return command_print(invocation, &request, "id", error);
}

static bool roll_back(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = action(invocation, "rollback", body, "rolling back");

    options_copy(force_options, invocation->options, body);
    message_set_string(body, "snapshot", invocation->arguments[1]);

    auto_json json_object *sandbox = client_ask(invocation->client, &request, error);
    return sandbox && notices_show(sandbox, true, error);
}

const Command state_commands[] = {
    {
        .name = "pause",
        .usage = "ID",
        .summary = "write a sandbox to storage and free its memory",
        .details = "A paused sandbox does not expire: it is kept until `hutch rm`.",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = pause_sandbox,
    },
    {
        .name = "resume",
        .usage = "[OPTIONS] ID",
        .summary = "bring a paused sandbox back with all its processes",
        .options = {resume_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = resume_sandbox,
    },
    {
        .name = "fork",
        .usage = "[OPTIONS] ID",
        .summary = "make live copies of a sandbox and print their ids",
        .details = "Each copy gets a private branch of the sandbox's workspaces.\n"
                   "`hutch workspace keep` takes the one that you want.",
        .options = {fork_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = fork_sandbox,
    },
    {
        .name = "rollback",
        .usage = "[--force] ID SNAPSHOT",
        .summary = "return a sandbox to a snapshot, under the same id",
        .details = "Its own changes to its workspaces are undone, as a new version.",
        .options = {force_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = roll_back,
    },
    {0},
};
