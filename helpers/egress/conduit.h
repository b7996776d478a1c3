/* One passage, as this program sees it: what the two threads that serve it share. */
#pragma once

#include "helpers/egress/protocol.h"
#include "helpers/egress/tls.h"

typedef struct {
    json_object *terms; /* for the first thread alone */
    int sockets[SOCKET_COUNT];
    Peer guest, upstream;
    Trust *trust;
    Credentials identity;
    int faulty; /* atomic */
} Conduit;

/* Takes TERMS and SOCKETS. */
Conduit *conduit_new(json_object *terms, const int sockets[SOCKET_COUNT], Trust *trust);

/* Tells hutchd that it has ended, and frees it. */
void conduit_close(Conduit *conduit);

/* Tells hutchd what went wrong, unless something has before. ERROR_DENIED and ERROR_INVALID blame
 * the guest. */
void conduit_note_fault(Conduit *conduit, const GError *fault);

/* Notes FAULT and ends all waiting, so that both sides are reset. */
void conduit_break(Conduit *conduit, const GError *fault);

/* The guest has had all that it will get. */
void conduit_finish_guest(Conduit *conduit);

/* Starts the second thread, or notes why not and returns NULL. */
GThread *conduit_start_thread(Conduit *conduit, GThreadFunc run, void *argument);
