/* Every command, in the groups and the order in which help lists them. */
#pragma once

#include "cli/command.h"

typedef struct {
    const char *title;
    const Command *tables[5]; /* up to the first NULL */
} CommandGroup;

/* The array ends in a zeroed entry. */
extern const CommandGroup command_groups[];

/* The options that every command takes, also before its name. */
extern const Option global_options[];

/* All commands, in an array that the caller frees. */
GPtrArray *catalog_commands(void);

/* Whether the name of COMMAND is WORD and a second word, as "snapshot ls" is for "snapshot". */
bool catalog_is_under(const Command *command, const char *word);

/* Returns the command that the first one or two WORDS name, and sets *USED to the number of
 * words. */
const Command *catalog_find(char **words, int *used, GError **error);

/* Whether WORD is the first word of some commands, but not a command itself. */
bool catalog_is_family(const char *word);
