/* The whole of hutchd. Its parts are built once, in plain order, and are never taken down. */
#pragma once

#include "daemon/front/api/api.h"
#include "daemon/front/e2b/e2b.h"
#include "daemon/service/network/proxy-supervisor.h"
#include "daemon/settings.h"

/* A TCP listener that is not configured is -1. */
typedef struct {
    int management, network, monitor;
} Listeners;

typedef struct {
    Settings settings; /* as they were at the start */
    int lock;
    Listeners listeners;
    Privileged *privileged;
    Store *store;
    Hypervisor *hypervisor;
    ProxySupervisor *proxy_supervisor;
    Api api;
} Daemon;

/* parts.c */

/* The database and the records in the state directory, which the caller has claimed. */
bool daemon_open_state(Daemon *daemon, GError **error);

/* What it takes to run a machine, and to connect one to the network. */
bool daemon_open_host(Daemon *daemon, GError **error);
bool daemon_open_sandboxes(Daemon *daemon, GError **error);

/* Lets the parts that exist finish what they are doing. */
void daemon_close(Daemon *daemon);

/* Applies new SETTINGS. Either all that can change takes effect, or nothing. */
bool daemon_reload(Daemon *daemon, const Settings *settings, GError **error);

/* listeners.c */

/* Binds the sockets, which may need root. */
bool daemon_listen(Daemon *daemon, GError **error);

/* Refuses to offer emulated guests to the network. It needs the open host. */
bool daemon_check_exposure(const Daemon *daemon, GError **error);
bool daemon_serve(Daemon *daemon, GError **error);
