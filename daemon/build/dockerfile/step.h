/* Resolves the steps that a walk returns. */
#pragma once

#include "daemon/build/dockerfile/stage.h"
#include "daemon/build/dockerfile/walk.h"

/* Completes STEP, whose instruction, stage and origin are set, from the settings of STAGE. */
bool step_resolve(Step *step, const Stage *stage, GError **error);

/* Whether a build argument reaches commands without an ARG, as the proxy variables do. */
bool step_takes_undeclared(const char *argument);

/* Frees what STEP owns and zeroes it. It does not own its origin's name. */
void step_clear(Step *step);
