/* COPY and ADD. */
#pragma once

#include "daemon/build/dockerfile/walk.h"
#include "daemon/build/stack.h"

/* Adds the step's layer to STACK. Its sources are in FROM, or with NULL in the context. Sets
 * *CACHED if the layer was in the cache. */
bool copy_step(Workshop *workshop, Stack *stack, const Stack *from, const Step *step, bool *cached,
               GError **error);
