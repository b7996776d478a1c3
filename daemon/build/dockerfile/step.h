/* Filling in the steps that a walk hands out. */
#pragma once

#include "daemon/build/dockerfile/stage.h"
#include "daemon/build/dockerfile/walk.h"

/* Completes STEP, which has its instruction, stage and origin, from what STAGE has set. */
bool step_resolve(Step *step, const Stage *stage, GError **error);

/* Whether a build argument reaches commands without an ARG, as the proxy variables do. */
bool step_takes_undeclared(const char *argument);

/* Frees what STEP owns, which its origin's name is not, and leaves zeros. */
void step_clear(Step *step);
