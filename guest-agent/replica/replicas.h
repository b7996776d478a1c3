/* The guest's copies of workspaces. Any thread may call. */
#pragma once

#include "common/message.h"

typedef struct Replicas Replicas;

/* The result is never freed. Returns NULL if out of memory. */
Replicas *replicas_new(void);

/* Adds `unsaved` to MESSAGE, and returns that, if a copy may differ from what the host has. */
json_object *replicas_report(Replicas *replicas, json_object *message);
