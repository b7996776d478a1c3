/* Help, made from the tables of commands and options. */
#pragma once

#include "cli/command.h"

/* Prints the page of the command or the family, or else the overview. */
void help_print(const Invocation *invocation);
