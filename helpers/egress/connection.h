/* One outbound connection: the state that its two threads share. */
#pragma once

#include "helpers/egress/protocol.h"
#include "helpers/egress/tls.h"

typedef struct {
    json_object *spec; /* hutchd's message about it; for the first thread alone */
    int sockets[SOCKET_COUNT];
    Peer guest, upstream;
    TrustStore *trust;
    Credentials identity;
    int has_fault; /* atomic */
} Connection;

/* Takes SPEC and SOCKETS. */
Connection *connection_new(json_object *spec, const int sockets[SOCKET_COUNT], TrustStore *trust);

/* Tells hutchd that it has ended, and frees it. */
void connection_close(Connection *connection);

/* Tells hutchd what went wrong, unless a fault has been reported already. ERROR_DENIED and
 * ERROR_INVALID mean that the guest is at fault. */
void connection_report_fault(Connection *connection, const GError *fault);

/* Reports FAULT and ends all waiting, so that both sides are reset. */
void connection_abort(Connection *connection, const GError *fault);

/* Ends the stream to the guest cleanly. */
void connection_finish_guest(Connection *connection);

/* Starts the second thread, or reports why not and returns NULL. */
GThread *connection_start_thread(Connection *connection, GThreadFunc run, void *argument);
