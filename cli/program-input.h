/*
 * Standard input for a program in an isolate, which gets all of it before it starts. An inherited
 * pipe may never end, so the client reads only for a program that looks as if it would.
 */
#pragma once

#include "common/errors.h"

/* FILES has the program's GBytes by their names. Packages are not searched. */
bool program_input_is_wanted(GTree *files);

/* Reads to the end. */
GBytes *program_input_read(GError **error);
