/* The --NAME=VALUE words between a keyword and its arguments. */
#pragma once

#include "daemon/build/dockerfile/plan.h"

/* Takes those at the start of *TEXT into INSTRUCTION, whose keyword is set, and moves past them. */
bool flags_take(const char **text, char escape, Instruction *instruction, GError **error);
