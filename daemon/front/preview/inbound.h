/*
 * The connections that are open into sandboxes, for previews, forwarding and SSH, and to workers.
 * Their limits leave room on a link for commands, and at the listener for other tenants. Any thread
 * may call.
 */
#pragma once

#include "daemon/front/http/request.h"
#include "daemon/front/preview/upstream.h"
#include "daemon/guest/tunnel.h"
#include "daemon/service/session.h"
#include "proto/link.h"

enum {
    MAX_INBOUND_PER_SANDBOX = LINK_MAX_STREAMS / 2,
    MAX_INBOUND_PER_TENANT = 256,
};

typedef struct InboundTable InboundTable;
typedef struct InboundConnection InboundConnection;

InboundTable *inbound_table_new(void);

/* Reserves a connection, or fails with ERROR_RATE_LIMITED. VISITOR is the request of a preview,
 * which must outlive the connection, or NULL for forwarding. */
InboundConnection *inbound_reserve(InboundTable *table, Sandbox *sandbox, uint16_t port,
                                   Request *visitor, GError **error);

/* Only counts a worker's visitor against the limit for the tenant's workers. */
InboundConnection *inbound_reserve_room(InboundTable *table, const char *tenant, GError **error);
void inbound_unref(InboundConnection *connection);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(InboundConnection, inbound_unref)

/* Breaks the connections of the sandbox's visitors at each port that IS_CUT(port, context). */
typedef bool (*PortTest)(uint16_t port, void *context);
void inbound_close_previews(InboundTable *table, const char *sandbox, PortTest is_cut,
                            void *context);

/* Wakes the sandbox if it allows that, and connects. See Caller for CANCEL_FD. */
bool inbound_connect(InboundConnection *connection, const Actor *actor, int cancel_fd,
                     GError **error);

/* In place of that: takes a TUNNEL that the caller has opened in a session of its own. */
void inbound_attach(InboundConnection *connection, Tunnel *tunnel);

/* A ByteSource whose context is an InboundConnection. It meters what the sandbox sends. */
gssize inbound_read(const void **data, void *context, GError **error);

/* For the rest of the traffic. The connection owns it. */
Tunnel *inbound_tunnel(const InboundConnection *connection);

/* For a preview's request, once it is connected. */
Upstream inbound_upstream(InboundConnection *connection);

/* A forwarded connection is two requests. The one that reads it tells its client this id, and
 * waits until the one that writes has joined by it. */
const char *inbound_id(const InboundConnection *connection);
bool inbound_await_writer(InboundConnection *connection, GError **error);
InboundConnection *inbound_join(InboundTable *table, const Sandbox *sandbox, const char *id,
                                GError **error);
