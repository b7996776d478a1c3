/* What uplink.c and connection.c share. */
#pragma once

#include "daemon/service/network/sandbox-egress.h"

struct SandboxEgress {
    Egress *egress;
    ProxySupervisor *supervisor;
    SandboxEgressOwner owner;
    Reporter reporter;

    GMutex lock;
    Policy *policy;
    GPtrArray *connections;
    TokenBucket requests, bytes[2]; /* by Direction */
};

typedef struct {
    SandboxEgress *uplink;
    Outbound *outbound;

    /* Neither changes while the uplink lists the connection as made. */
    Itinerary itinerary;
    bool checks_name;

    /* Under the uplink's lock. */
    bool is_made, is_cut;

    ProxyConnection *passage;
    int64_t bytes[2]; /* by Direction, which has a thread each */
} Connection;

/* uplink.c */

Permit uplink_permit(SandboxEgress *uplink);

/* Fails with ERROR_QUOTA at a limit on connections. */
bool uplink_enlist(Connection *connection, GError **error);
void uplink_dismiss(Connection *connection);

/* Marks it as made, unless the policy that is in force by now forbids that. */
bool uplink_confirm(Connection *connection, GError **error);

/* Waits until the limit on bandwidth lets some of LENGTH bytes pass. Returns how many, or 0 if the
 * connection is off. */
size_t uplink_await_bandwidth(Connection *connection, Direction direction, size_t length);

/* connection.c */

/* Answers a request to connect, and returns once the connection is over. */
void connection_serve(SandboxEgress *uplink, Outbound *outbound, const Destination *destination);

/* Answers a request to look up a name. */
void lookup_serve(SandboxEgress *uplink, Outbound *outbound, const Destination *destination);
