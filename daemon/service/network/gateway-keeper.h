/* Keeps the process hutch-egress running, for gateway.c. Any thread may call. */
#pragma once

#include "common/errors.h"
#include "helpers/egress/notes.h"

typedef struct Keeper Keeper;

/* Returns once the first process is confined and ready. */
Keeper *keeper_start(const char *upstream_ca, GError **error);

/* Sends a passage's terms, and copies of its sockets. Waits briefly for a restart. */
bool keeper_send(Keeper *keeper, json_object *terms, const int sockets[SOCKET_COUNT],
                 GError **error);
