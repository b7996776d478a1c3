/* The whole of hutchd. Its parts are built once, in plain order, and are never taken down. */
#pragma once

#include "daemon/front/api/api.h"
#include "daemon/front/e2b/e2b.h"
#include "daemon/settings.h"

typedef struct {
    Settings settings; /* as they were at the start */
    int lock;
    Store *store;
    Hypervisor *hypervisor;
    EgressProxy *gateway;
    Bookings *bookings;
    Api api;
    E2b e2b;
} Daemon;

/* parts.c */

/* The state directory, and the database and the records in it. */
bool daemon_open_state(Daemon *daemon, GError **error);

/* What it takes to run a machine, and to connect one to the network. */
bool daemon_open_host(Daemon *daemon, GError **error);
bool daemon_open_sandboxes(Daemon *daemon, GError **error);

/* Lets the parts that exist finish what they are doing. */
void daemon_close(Daemon *daemon);

/* Reads the settings again. Either all that can change takes effect, or nothing. */
bool daemon_reload(Daemon *daemon, char **argv, GError **error);

/* listeners.c: the first two return a socket, or -1. */

int daemon_open_management(Daemon *daemon, GError **error);
int daemon_open_listener(Daemon *daemon, GError **error);

/* NETWORK is -1 if there is no such listener. */
bool daemon_serve(Daemon *daemon, int management, int network, GError **error);
