/*
 * The watches that a sandbox keeps between requests, for clients that poll. Events wait in each
 * watch's own stream, so the link's window bounds them. Any thread may call.
 */
#pragma once

#include "daemon/guest/watch.h"
#include "daemon/service/sandbox-api.h"

enum {
    MAX_WATCHERS = 64
};

typedef struct Watchers Watchers;

void watcher_service_add(Sandboxes *sandboxes);

/* They stay the sandbox's. */
Watchers *sandbox_watchers(Sandbox *sandbox);

/* Takes WATCH, and returns its id, which the caller frees. */
char *watchers_add(Watchers *watchers, Watch *watch, GError **error);
bool watchers_remove(Watchers *watchers, const char *id, GError **error);

/* An array of the WatchEvents since the last call. A watch that has failed delivers its last
 * events, and from then on its error. */
GArray *watchers_collect(Watchers *watchers, Caller caller, const char *id, GError **error);
