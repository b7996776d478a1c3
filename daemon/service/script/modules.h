/* Answers at ENGINE_MODULES, where workerd asks for each module that its configuration lacks. Any
 * thread may call. */
#pragma once

#include "common/message.h"
#include "daemon/engine/engine.h"

typedef struct Modules Modules;

Modules *modules_new(void);
void modules_unref(Modules *modules);

/* It does not block. */
void modules_serve(Modules *modules, Engine *engine);

/* Copies the string CODE of a worker's bundle, and keeps it until the engine has asked for it. */
void modules_offer(Modules *modules, json_object *code);
