#include "cli/help.h"

#include "cli/catalog.h"

#include <stdio.h>

static void print_options(const Option *table)
{
    for (const Option *option = table; option->name; option++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        g_autofree char *form = g_strjoin(" ", option->name, option->placeholder, NULL);

        printf("  %3s --%-20s %s\n", option->letter ? letter : "", form, option->help);
    }
}

static void print_summary(const Command *command)
{
    printf("  %-17s %s\n", command->name, command->summary);
}

static void print_overview(void)
{
    puts("hutch runs untrusted code in microVMs.\n\n"
         "Usage: hutch COMMAND [OPTIONS] [ARGUMENTS]\n"
         "       hutch run -- python3 -c 'print(6*7)'");
    for (const CommandGroup *group = command_groups; group->title; group++) {
        printf("\n%s:\n", group->title);
        for (const Command *const *table = group->tables; *table; table++)
            for (const Command *command = *table; command->name; command++)
                print_summary(command);
    }
    puts("\nOptions:");
    print_options(global_options);
    puts("\nID is a sandbox's id, the start of it, or its name. `hutch help COMMAND` says more.");
}

static void print_commands_under(const char *word, const char *heading)
{
    g_autoptr(GPtrArray) commands = catalog_commands();

    for (unsigned i = 0; i < commands->len; i++) {
        if (!catalog_is_under(commands->pdata[i], word))
            continue;
        fputs(heading, stdout);
        heading = "";
        print_summary(commands->pdata[i]);
    }
}

static void print_page(const Command *command)
{
    g_autofree char *usage = command_usage(command, "\n       ");

    printf("Usage: %s\n\n%c%s.\n", usage, g_ascii_toupper(*command->summary), command->summary + 1);
    if (command->details)
        printf("\n%s\n", command->details);
    puts("\nOptions:");
    for (const Option *const *table = command->options; *table; table++)
        print_options(*table);
    print_options(global_options);
    print_commands_under(command->name, "\nRelated commands:\n");
}

static void print_family(const char *word)
{
    printf("Usage: hutch %s COMMAND [OPTIONS] [ARGUMENTS]\n", word);
    print_commands_under(word, "\nCommands:\n");
    printf("\n`hutch help %s COMMAND` says more.\n", word);
}

void help_print(const Invocation *invocation)
{
    if (invocation->command)
        print_page(invocation->command);
    else if (invocation->family)
        print_family(invocation->family);
    else
        print_overview();
}
