/* The definition of a command, and its parsed arguments. Each file in commands/ defines a table of
 * commands. */
#pragma once

#include "cli/client.h"
#include "cli/options.h"
#include "cli/table.h"

#include <limits.h>

#define ANY_NUMBER INT_MAX

typedef struct Command Command;

typedef struct {
    const Command *command;
    /* Instead of a command: a first word, such as "template", to show help for. */
    const char *family;
    json_object *options;
    char **arguments;  /* ends in NULL */
    bool after_dashes; /* "--" came before the first argument */
    Client *client;
    int exit_status; /* for a command that returns true */
} Invocation;

/* A table of commands ends in a zeroed entry. */
struct Command {
    const char *name;  /* one word or two */
    const char *usage; /* the arguments; a line for each form */
    const char *summary;
    const char *details;      /* may be NULL */
    const Option *options[6]; /* tables, up to the first NULL */
    int min_arguments;
    int max_arguments;
    int last_own_argument; /* if not 0: the words after that argument are never hutch's options */
    bool (*run)(Invocation *invocation, GError **error);
};

/* For listing commands: the option --json, and a function that prints the answer to REQUEST as JSON
 * or as a table. */
extern const Option listing_options[];
bool command_list(Invocation *invocation, const Request *request, const Column *columns,
                  GError **error);

/* Prints the answer to REQUEST as JSON. */
bool command_show(Invocation *invocation, const Request *request, GError **error);

/* Prints MEMBER of the answer to REQUEST or, if that is a list, of each item on a line. */
bool command_print(Invocation *invocation, const Request *request, const char *member,
                   GError **error);

/* Deletes from COLLECTION what each argument names, and goes on after a failure. */
bool command_remove_each(Invocation *invocation, const char *collection, GError **error);

bool command_flag(const Invocation *invocation, const char *member);

/* The forms of COMMAND, each as "hutch NAME ARGUMENTS", joined by SEPARATOR. The caller frees it.
 */
char *command_usage(const Command *command, const char *separator);
