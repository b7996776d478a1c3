/* Help, made from the tables of commands and options. */
#pragma once

#include "cli/command.h"

/* Prints the page of COMMAND, or the overview if that is NULL. */
void help_print(const Command *command);
