/* Every command, in the groups and the order in which help lists them. */
#pragma once

#include "cli/command.h"

typedef struct {
    const char *title;
    const Command *tables[5]; /* up to the first NULL */
} CommandGroup;

/* Ends in a zero. */
extern const CommandGroup command_groups[];

/* The options that every command takes, also before its name. */
extern const Option global_options[];

/* All commands, in an array that the caller frees. */
GPtrArray *catalog_commands(void);

/* Whether the name of COMMAND is WORD and a second word, as "snapshot ls" is for "snapshot". */
bool catalog_is_under(const Command *command, const char *word);

/* The command that the first one or two of WORDS name, and in USED how many. */
const Command *catalog_find(char **words, int *used, GError **error);

/* Whether WORD begins the names of commands, and is none itself. */
bool catalog_is_family(const char *word);
