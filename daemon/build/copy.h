/* COPY and ADD. */
#pragma once

#include "daemon/build/dockerfile/walk.h"
#include "daemon/build/layer-stack.h"

/* Adds the step's layer to STACK. The sources come from FROM, or from the build context if FROM is
 * NULL. Sets *CACHED if the layer was in the cache. */
bool copy_step(BuilderSandbox *builder, LayerStack *stack, const LayerStack *from, const Step *step,
               bool *cached, GError **error);
