/*
 * The connections that are open into sandboxes' ports, for previews and for forwarding. Their caps
 * leave room on a link for commands, and at the listener for other tenants. Any thread may call.
 */
#pragma once

#include "daemon/front/http/request.h"
#include "daemon/runtime/vm/agent/tunnel.h"
#include "daemon/sandbox/visit.h"
#include "proto/link.h"

enum {
    MAX_INLETS_PER_SANDBOX = LINK_MAX_STREAMS / 2,
    MAX_INLETS_PER_TENANT = 256,
};

typedef struct Inlets Inlets;
typedef struct Inlet Inlet;

Inlets *inlets_new(void);

/* Takes a place, or fails with ERROR_RATE_LIMITED. VISITOR is the request of a preview, which must
 * outlast the inlet, or NULL for forwarding. */
Inlet *inlets_reserve(Inlets *inlets, Sandbox *sandbox, uint16_t port, Request *visitor,
                      GError **error);
void inlet_unref(Inlet *inlet);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inlet, inlet_unref)

/* Breaks the connections of the sandbox's visitors at each port that IS_CUT(port, context). */
typedef bool (*PortTest)(uint16_t port, void *context);
void inlets_cut(Inlets *inlets, const char *sandbox, PortTest is_cut, void *context);

/* Wakes the sandbox if it allows that, and connects. See Caller for CANCEL_FD. */
bool inlet_connect(Inlet *inlet, const Actor *actor, int cancel_fd, GError **error);

/* A ByteSource whose context is an Inlet. It meters what the sandbox sends. */
gssize inlet_read(const void **data, void *context, GError **error);

/* For the rest of the traffic. It stays the inlet's. */
Tunnel *inlet_tunnel(const Inlet *inlet);

/* As visit_explain(), for the thread that connected. */
void inlet_explain(Inlet *inlet, GError **error);

/* A forwarded connection is two requests. The one that reads it tells its client this id, and
 * waits until the one that writes has joined by it. */
const char *inlet_id(const Inlet *inlet);
bool inlet_await_writer(Inlet *inlet, GError **error);
Inlet *inlets_join(Inlets *inlets, const Sandbox *sandbox, const char *id, GError **error);
