/* Who made a request, and the labels that they put on it. It owns no memory, so it can be copied.
 */
#pragma once

#include "common/errors.h"
#include "common/message.h"

#define HEADER_TASK "Hutch-Task"
#define HEADER_STEP "Hutch-Step"

enum {
    ACTOR_MAX_KEY = 32,
    ACTOR_MAX_LABEL = 200,
};

/* A member that is absent is the empty string. The operator, and hutch itself, have no key. */
typedef struct {
    char key[ACTOR_MAX_KEY + 1]; /* the id of an API key */
    char task[ACTOR_MAX_LABEL + 1];
    char step[ACTOR_MAX_LABEL + 1];
} Actor;

/* Sets the labels as a caller gave them, each of which may be NULL. */
bool actor_label(Actor *actor, const char *task, const char *step, GError **error);

/* Sets those members of ACTOR that are empty. Each argument may be NULL. */
void actor_complete(Actor *actor, const char *key, const char *task, const char *step);

/* Adds `key`, `task` and `step` to OBJECT, each unless it is empty. */
void actor_describe(const Actor *actor, json_object *object);
