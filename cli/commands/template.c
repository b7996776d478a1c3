/* The images that sandboxes boot from. */
#include "cli/commands/commands.h"

static char *cell_extensions(json_object *row, const char *member)
{
    json_object *files = message_member(row, member, json_type_object);
    g_autoptr(GString) text = g_string_new("");

    if (!files)
        return NULL;
    json_object_object_foreach (files, extension, runner) {
        (void)runner;
        g_string_append_printf(text, "%s%s", text->len ? " " : "", extension);
    }
    return text->len ? g_strdup(text->str) : NULL;
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", "name", cell_text},
        {"RUNS", "files", cell_extensions},
        {"DESCRIPTION", "description", cell_text},
        {0},
    };

    return command_list(invocation, &(Request){.route = {"templates"}}, columns, error);
}

const Command template_commands[] = {
    {
        .name = "template ls",
        .summary = "list templates",
        .options = {listing_options},
        .run = list,
    },
    {0},
};
