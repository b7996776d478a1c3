/* What this folder's files know of a sandbox: whose turn it is, and its worker's code. */
#pragma once

#include "daemon/service/script/exchange.h"
#include "daemon/service/script/modules.h"
#include "daemon/service/session.h"

/* A script's or a cell's turn in an isolate. It belongs to the session's thread. */
typedef struct {
    Session *session;
    Exchange *exchange;   /* NULL if the time-out passed while it waited for others */
    json_object *timeout; /* the event that says so */
} Turn;

/* Waits for earlier turns, and then sends CONTROL with the sandbox's variables. OWN_ENV, which may
 * be NULL, lies on top of those until the run ends. */
bool turn_begin(Turn *turn, const ControlMessage *control, json_object *own_env, int64_t timeout_ms,
                GError **error);

/* It may be called again. */
void turn_end(Turn *turn);

/* As exchange_await() and exchange_next(), but errors say what happened to the sandbox. */
int turn_await(Turn *turn, Deadline deadline, GError **error);
json_object *turn_next(Turn *turn, GError **error);

Modules *session_modules(const Session *session);
