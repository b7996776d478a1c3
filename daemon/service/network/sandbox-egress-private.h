/* What the files that serve a sandbox's connections share. */
#pragma once

#include "daemon/service/network/sandbox-egress.h"

struct SandboxEgress {
    const NetworkOptions *options;
    Sandbox *owner;
    const char *tenant;
    OutboundRoutes *routes;
    Reporter reporter;
    int engine_clients; /* atomic */

    GMutex lock;
    Policy *policy;
    GPtrArray *connections;
    TokenBucket requests, bytes[2]; /* by Direction */
};

enum {
    /* How long a slow upstream gets to take the last bytes of a client that has finished. */
    CONNECTION_LINGER_MS = 60 * 1000,
    /* The same after a whole reply, when no limit of the sandbox's counts the connection any more.
     */
    RETIRED_LINGER_MS = 2000,
};

/* What the sandbox sends on a connection. */
typedef enum {
    CARRIES_BYTES, /* of any protocol, with or without TLS */
    CARRIES_HTTP,  /* an isolate's requests, in plain HTTP/1.1, for a URL of that scheme */
    CARRIES_HTTPS,
} Payload;

typedef struct {
    SandboxEgress *sandbox;
    Outbound *outbound; /* a guest's request for it; NULL for an isolate's */
    Payload payload;

    /* None of these changes once the connection is established. */
    EffectivePolicy effective; /* when it was opened; it owns the plan's rule */
    DialPlan plan;
    Inspector *inspector;
    ProxyConnection *proxied;

    /* Guarded by the sandbox's lock. */
    unsigned sockets; /* that count for the limits */
    bool is_established, is_cut;
    const void *idle_keeper; /* see connection_put_idle(); NULL while it is in use */
    Deadline idle_until;

    int64_t bytes[2]; /* by Direction, which has a thread each */
} Connection;

/* sandbox-egress.c */

EffectivePolicy sandbox_egress_policy(SandboxEgress *sandbox);

/* Waits until the sandbox may make another look-up or connection. */
void sandbox_egress_await_turn(SandboxEgress *sandbox);

/* Fails with ERROR_QUOTA at a limit on connections. */
bool connection_register(Connection *connection, GError **error);
void connection_unregister(Connection *connection);

/* HTTP/2 can need several sockets to the upstream. From now on the connection counts as at least
 * that many. Fails as connection_register() does. */
bool connection_count_sockets(Connection *connection, unsigned sockets, GError **error);

/* Makes room in its sandbox. It counts for the tenant and the host until it is unregistered. */
void connection_leave_sandbox(Connection *connection);

/* Marks it as established, unless the policy has changed meanwhile to forbid it. */
bool connection_confirm(Connection *connection, GError **error);

bool connection_is_cut(Connection *connection);

/* From now on a cut leaves its ProxyConnection alone, so that can be closed. */
void connection_begin_closing(Connection *connection);

/* Waits until the limit on bandwidth lets some of LENGTH bytes pass. Returns how many, or 0 if the
 * connection has been cancelled. */
size_t connection_await_bandwidth(Connection *connection, Direction direction, size_t length);

/* connection.c */

/* Says whether a name may be looked up and has an address. It reports a refusal. */
bool sandbox_egress_look_up(SandboxEgress *sandbox, const Destination *destination, GError **error);

typedef struct {
    Outbound *outbound;
    Payload payload;
    Destination destination;
    int cancel_fd; /* dialling gives up once it is readable */
} ConnectionSpec;

/* Applies the policy and the limits, and connects. It reports the outcome. */
Connection *connection_open(SandboxEgress *sandbox, const ConnectionSpec *spec, GError **error);

/* The `admit` of a Relay: counts and limits the bytes of CONTEXT, a Connection. */
ssize_t connection_admit(Direction direction, size_t length, void *context);

/* Reports its end, and frees it. If it ended CLEANLY, this waits for the upstream to do so too. */
void connection_close(Connection *connection, bool cleanly);

/* guest-egress.c and engine-egress.c: the `serve` of a listener, for a SandboxEgress. */

void guest_egress_serve(Stream *stream, void *sandbox);
void engine_egress_serve(int socket, void *context);

/* idle-connections.c: an isolate's HTTP connections between two requests */

/* Any request may take it, but KEEPER must call idle_connections_sweep() until that has none. */
void connection_put_idle(Connection *connection, const void *keeper);

/* One that is fit for such a request, or NULL. */
Connection *idle_connections_take(SandboxEgress *sandbox, const ConnectionSpec *spec);

/* Closes those of KEEPER that are too old or no longer fit, or ALL of them. Returns whether it has
 * any left. */
bool idle_connections_sweep(SandboxEgress *sandbox, const void *keeper, bool all);

/* Closes the one that has been idle for longest, if there is any. */
bool idle_connections_evict(SandboxEgress *sandbox);

/* Closes a connection that is between two requests, without waiting. */
void connection_retire(Connection *connection);

/* worker-upstream.c */

/* Returns a socket at whose other end the worker of the connection's plan answers, or -1. */
int worker_upstream_open(const Connection *connection, GError **error);
