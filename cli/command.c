#include "cli/command.h"

#include "cli/display.h"
#include "common/errors.h"

const Option listing_options[] = {
    {"json", 0, NULL, read_flag, "json", "print JSON"},
    {0},
};

bool command_flag(const Invocation *invocation, const char *member)
{
    return message_bool(invocation->options, member, false);
}

bool command_show(Invocation *invocation, const Request *request, GError **error)
{
    auto_json json_object *answer = client_ask(invocation->client, request, error);

    if (answer)
        display_json(answer);
    return answer != NULL;
}

bool command_list(Invocation *invocation, const Request *request, const Column *columns,
                  GError **error)
{
    if (command_flag(invocation, "json"))
        return command_show(invocation, request, error);

    auto_json json_object *rows = client_ask(invocation->client, request, error);
    if (rows)
        table_print(columns, rows);
    return rows != NULL;
}

static bool print_member(json_object *item, const char *member, GError **error)
{
    g_autofree char *text = cell_text(item, member);

    if (!text)
        return fail(error, ERROR_FAILED, "the daemon's answer has no %s", member);
    display_line("%s", text);
    return true;
}

bool command_print(Invocation *invocation, const Request *request, const char *member,
                   GError **error)
{
    auto_json json_object *answer = client_ask(invocation->client, request, error);

    if (!json_object_is_type(answer, json_type_array))
        return answer && print_member(answer, member, error);
    for (size_t i = 0; i < list_length(answer); i++)
        if (!print_member(json_object_array_get_idx(answer, i), member, error))
            return false;
    return true;
}

bool command_remove_each(Invocation *invocation, const char *collection, GError **error)
{
    for (char **name = invocation->arguments; *name; name++) {
        Request request = {
            .method = "DELETE",
            .route = {collection, *name},
            .query = {{"tenant", message_string(invocation->options, "tenant", NULL)},
                      {"force", command_flag(invocation, "force") ? "true" : NULL}},
            .activity = "removing",
        };
        g_autoptr(GError) failure = NULL;

        if (client_tell(invocation->client, &request, &failure))
            continue;
        if (failure->domain == CONNECTION_ERROR) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        display_error(failure);
        invocation->exit_status = error_exit_status(failure);
    }
    return true;
}

char *command_usage(const Command *command, const char *separator)
{
    GString *usage = g_string_new(command->usage);
    g_autofree char *start = g_strconcat("hutch ", command->name, command->usage ? " " : "", NULL);
    g_autofree char *next = g_strconcat(separator, start, NULL);

    g_string_replace(usage, "\n", next, 0);
    return g_string_free(g_string_prepend(usage, start), FALSE);
}
