/* What sandbox-egress.c and connection.c share. */
#pragma once

#include "daemon/service/network/sandbox-egress.h"

struct SandboxEgress {
    const NetworkOptions *options;
    Sandbox *owner;
    const char *tenant;
    Reporter reporter;

    GMutex lock;
    Policy *policy;
    GPtrArray *connections;
    TokenBucket requests, bytes[2]; /* by Direction */
};

typedef struct {
    SandboxEgress *sandbox;
    Outbound *outbound;

    /* Neither changes once the connection is established. */
    DialPlan plan;
    bool checks_name;

    /* Guarded by the sandbox's lock. */
    bool is_established, is_cut;

    ProxyConnection *proxied;
    int64_t bytes[2]; /* by Direction, which has a thread each */
} Connection;

/* sandbox-egress.c */

EffectivePolicy sandbox_egress_policy(SandboxEgress *sandbox);

/* Fails with ERROR_QUOTA at a limit on connections. */
bool connection_register(Connection *connection, GError **error);
void connection_unregister(Connection *connection);

/* Marks it as established, unless the policy has changed meanwhile to forbid it. */
bool connection_confirm(Connection *connection, GError **error);

/* Waits until the limit on bandwidth lets some of LENGTH bytes pass. Returns how many, or 0 if the
 * connection has been cancelled. */
size_t connection_await_bandwidth(Connection *connection, Direction direction, size_t length);

/* connection.c */

/* Answers a request to connect, and returns once the connection is over. */
void connection_serve(SandboxEgress *sandbox, Outbound *outbound, const Destination *destination);

/* Answers a request to look up a name. */
void lookup_serve(SandboxEgress *sandbox, Outbound *outbound, const Destination *destination);
