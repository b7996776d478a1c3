/* Secrets, which sandboxes use and never see. */
#include "cli/commands/commands.h"
#include "common/errors.h"
#include "common/text.h"

#include <stdio.h>
#include <unistd.h>

enum {
    /* This is more than the daemon accepts, so that the daemon's error names the real limit. */
    MAX_INPUT_BYTES = 64 * 1024
};

static const Option secret_options[] = {
    {"host", 0, "HOST[:PORT]", read_text, "host", "the only server that gets it, over HTTPS"},
    {"header", 0, "TEXT", read_text, "header", "default 'Authorization: Bearer {}'"},
    {"basic-user", 0, "USER", read_text, "basic_user", "send it as USER's password, as git does"},
    {"method", 0, "METHOD", read_repeated, "methods", "only for this method; repeatable"},
    {"path", 0, "PATH", read_repeated, "paths", "only at and beneath this path; repeatable"},
    {"env", 0, "KEY", read_text, "env", "the placeholder's variable (default NAME in capitals)"},
    {"command", 0, "COMMAND", read_text, "command", "have the daemon run this for the value"},
    {"expires", 0, "DUR", read_duration, "expires_ms", "run it again after this (default 5m)"},
    {0},
};

static const Option owner_options[] = {
    {"tenant", 0, "NAME", read_text, "tenant", "for the operator: a tenant's secret"},
    {0},
};

static char *read_piped_value(GError **error)
{
    g_autofree char *value = g_malloc0(MAX_INPUT_BYTES + 1);
    size_t length = fread(value, 1, MAX_INPUT_BYTES, stdin);

    if (ferror(stdin)) {
        fail_errno(error, "cannot read the value");
        return NULL;
    }

    char *plain = text_normalize(value, length, error);
    if (!plain)
        fail_within(error, "the value");
    return plain;
}

static bool add_value(json_object *body, GError **error)
{
    g_autofree char *value = isatty(STDIN_FILENO) ? g_strdup(getpass("Value (not shown): ") ?: "")
                                                  : read_piped_value(error);

    message_set_string(body, "value", value);
    return value &&
           (*value || fail(error, ERROR_INVALID, "the value is empty: give it on standard input"));
}

static bool set_secret(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "PUT",
        .route = {"secrets", invocation->arguments[0]},
        .query = {{"tenant", message_string(invocation->options, "tenant", NULL)}},
        .json = body,
    };

    options_copy(secret_options, invocation->options, body);
    return (message_string(body, "command", NULL) || add_value(body, error)) &&
           client_tell(invocation->client, &request, error);
}

static char *cell_rules(json_object *row, const char *member)
{
    json_object *rules = json_object_object_get(row, member);
    GString *text = g_string_new(rules ? "" : "all");

    for (size_t i = 0; i < list_length(rules); i++)
        g_string_append_printf(text, "%s%s", i ? "," : "",
                               json_object_get_string(json_object_array_get_idx(rules, i)));
    return g_string_free(text, FALSE);
}

static bool list_secrets(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", "name", cell_text},
        {"TENANT", "tenant", cell_text},
        {"HOST", "host", cell_text},
        {"METHODS", "methods", cell_rules},
        {"PATHS", "paths", cell_rules},
        {"SOURCE", "source", cell_text},
        {"AGE", "updated_at", cell_time_since},
        {"HEADER", "header", cell_text},
        {0},
    };

    return command_list(invocation, &(Request){.route = {"secrets"}}, columns, error);
}

static bool remove_secrets(Invocation *invocation, GError **error)
{
    return command_remove_each(invocation, "secrets", error);
}

const Command secret_commands[] = {
    {
        .name = "secret set",
        .usage = "NAME --host HOST [OPTIONS]\nNAME",
        .summary = "store a secret from standard input, or rotate it",
        .details =
            "A sandbox made with --secret NAME may reach HOST, and hutch adds the header to its\n"
            "requests. The value never enters the sandbox, and cannot be read back.\n"
            "Without --host, only the value changes. With it, all options are set anew.",
        .options = {secret_options, owner_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = set_secret,
    },
    {
        .name = "secret ls",
        .summary = "list secrets, without their values",
        .options = {listing_options},
        .run = list_secrets,
    },
    {
        .name = "secret rm",
        .usage = "[--tenant NAME] NAME...",
        .summary = "remove secrets, also from the sandboxes that use them",
        .options = {owner_options},
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = remove_secrets,
    },
    {0},
};
