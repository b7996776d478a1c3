/* The options of a new sandbox, as /v1 spells them. */
#pragma once

#include "daemon/front/context.h"
#include "daemon/service/binding/delegation.h"

#define TIMEOUT_RANGE .least = 1, .most = MAX_TIMEOUT_MS

/* The values of `on_timeout`, by whether the sandbox pauses. */
extern const char *const timeout_actions[];

typedef struct {
    SandboxSpec spec;

    /* For creation.c. */
    int on_timeout;
    json_object *rules;
    Policy *network;
    Delegation delegation;
} Creation;

/* Fills in the spec for the context's caller. It borrows from the object OPTIONS. */
bool creation_read(Creation *creation, const Context *context, json_object *options,
                   GError **error);
void creation_clear(Creation *creation);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Creation, creation_clear)
