/* The --NAME=VALUE words between a keyword and its arguments. */
#pragma once

#include "daemon/build/dockerfile/plan.h"

/* Parses the flags at the start of *TEXT into INSTRUCTION, whose keyword must be set, and advances
 * *TEXT past them. */
bool flags_take(const char **text, char escape, Instruction *instruction, GError **error);
