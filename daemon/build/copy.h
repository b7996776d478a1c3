/* COPY and ADD. */
#pragma once

#include "daemon/build/dockerfile/walk.h"
#include "daemon/build/layer-stack.h"

/* Adds the step's layer to STACK. The sources come from FROM, or from the build context if FROM is
 * NULL. */
bool copy_step(LayerStack *stack, const LayerStack *from, const Step *step, GError **error);
