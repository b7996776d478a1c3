#include "cli/catalog.h"

#include "cli/commands/commands.h"
#include "cli/spelling.h"
#include "common/errors.h"

#include <string.h>

const CommandGroup command_groups[] = {
    {"Running code", {run_commands, process_commands, mcp_commands}},
    {"Services", {service_commands}},
    {"Workers", {worker_commands}},
    {"The interpreter", {code_commands}},
    {"Sandboxes", {sandbox_commands}},
    {"Files", {copy_commands, change_commands}},
    {"The network", {network_commands, port_commands, ssh_commands}},
    {"Saving state", {state_commands, snapshot_commands}},
    {"Workspaces", {workspace_commands, workspace_file_commands}},
    {"Datasets", {dataset_commands}},
    {"Secrets", {secret_commands}},
    {"Records", {event_commands, usage_commands, dashboard_commands}},
    {"Tenants", {tenant_commands}},
    {"The host", {host_commands, bench_commands, template_commands, build_commands}},
    {0},
};

const Option global_options[] = {
    {"socket", 0, "PATH", read_text, "socket", "the daemon's socket (or set HUTCH_SOCKET)"},
    {"task", 0, "LABEL", read_text, "task", "what this work is part of (or set HUTCH_TASK)"},
    {"step", 0, "LABEL", read_text, "step", "which step of it this is (or set HUTCH_STEP)"},
    {"help", 'h', NULL, read_flag, "help", "show help"},
    {"version", 0, NULL, read_flag, "version", "show the version"},
    {0},
};

/* Command names from other tools. They are used only for suggestions, so they stay free for future
 * commands. */
static const struct {
    const char *word;
    const char *meant;
} synonyms[] = {
    {"list", "ls"},     {"remove", "rm"},        {"delete", "rm"},    {"stop", "pause"},
    {"copy", "cp"},     {"attach", "logs"},      {"start", "create"}, {"new", "create"},
    {"info", "status"}, {"restore", "rollback"},
};

GPtrArray *catalog_commands(void)
{
    GPtrArray *commands = g_ptr_array_new();

    for (const CommandGroup *group = command_groups; group->title; group++)
        for (const Command *const *table = group->tables; *table; table++)
            for (const Command *command = *table; command->name; command++)
                g_ptr_array_add(commands, (void *)command);
    return commands;
}

bool catalog_is_under(const Command *command, const char *word)
{
    return g_str_has_prefix(command->name, word) && command->name[strlen(word)] == ' ';
}

static const Command *find_named(const GPtrArray *commands, const char *name)
{
    for (unsigned i = 0; i < commands->len; i++)
        if (g_str_equal(((const Command *)commands->pdata[i])->name, name))
            return commands->pdata[i];
    return NULL;
}

bool catalog_is_family(const char *word)
{
    g_autoptr(GPtrArray) commands = catalog_commands();

    for (unsigned i = 0; i < commands->len; i++)
        if (catalog_is_under(commands->pdata[i], word))
            return !find_named(commands, word);
    return false;
}

static void fail_unknown(const GPtrArray *commands, const char *word, GError **error)
{
    g_autoptr(GString) under = g_string_new("");
    Spelling spelling = {.typed = word};

    for (unsigned i = 0; i < commands->len; i++) {
        const Command *command = commands->pdata[i];

        spelling_consider(&spelling, command->name);
        if (catalog_is_under(command, word))
            g_string_append_printf(under, "%s`hutch %s`", under->len ? ", " : "", command->name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
        if (g_str_equal(synonyms[i].word, word))
            spelling.nearest = synonyms[i].meant;

    if (under->len)
        fail(error, ERROR_INVALID, "the %s commands are: %s", word, under->str);
    else if (spelling.nearest)
        fail(error, ERROR_INVALID, "unknown command '%s': did you mean `hutch %s`?", word,
             spelling.nearest);
    else
        fail(error, ERROR_INVALID, "unknown command '%s': `hutch help` lists them", word);
}

const Command *catalog_find(char **words, int *used, GError **error)
{
    g_autoptr(GPtrArray) commands = catalog_commands();
    g_autofree char *both = g_strjoin(" ", words[0], words[1], NULL);
    const Command *command = find_named(commands, both) ?: find_named(commands, words[0]);

    if (!command) {
        fail_unknown(commands, words[0], error);
        return NULL;
    }
    *used = g_str_equal(command->name, words[0]) ? 1 : 2;
    return command;
}
