/*
 * The keeper of hutch-egress, through which every outbound connection passes. Any thread may call.
 *
 *   guest <-- link --> hutchd <-- socket pair --> hutch-egress <-- TCP --> upstream
 *
 * hutchd decides and dials. hutch-egress alone looks into the bytes: it checks the server name of a
 * TLS connection, and adds secrets. If it dies, its passages are reset, and it is started again.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/service/tenant/actor.h"

typedef struct EgressProxy EgressProxy;
typedef struct Secrets Secrets;

/* UPSTREAM_CA, which may be NULL, names a file of authorities to trust beside the system's. */
EgressProxy *egress_proxy_start(Secrets *secrets, const char *upstream_ca, GError **error);

/* The sandbox's secrets and header rules, which may change while a connection is open. */
typedef struct {
    void *sandbox;
    char *(*copy)(void *sandbox); /* that member of its row, which may be NULL */
    void *(*ref)(void *sandbox);
    void (*unref)(void *sandbox);
} GrantsSource;

/* Borrows all that it points to. */
typedef struct {
    const char *host; /* the name or address that was allowed, in lower case */
    unsigned port;
    bool checks_name; /* a TLS connection must name HOST as its server */

    const char *tenant, *sandbox;
    GrantsSource keyring;
    Actor actor; /* the sandbox's creator */
} ProxyConnectionSpec;

/* One connection's way through hutch-egress. It belongs to one thread at a time. */
typedef struct ProxyConnection ProxyConnection;

/* Takes UPSTREAM, a connected socket, even if it fails. */
ProxyConnection *proxy_connection_open(EgressProxy *gateway, const ProxyConnectionSpec *terms,
                                       int upstream, GError **error);

/* A non-blocking stream socket for the guest's bytes, both ways, which stays the passage's.
 * shutdown(SHUT_WR) passes on a half-close. */
int proxy_connection_socket(const ProxyConnection *passage);

/* Once that socket reads as ended: whether the upstream finished sending in good order. If not, the
 * guest's connection should be reset. Does not wait. */
bool proxy_connection_ended_cleanly(ProxyConnection *passage);

typedef struct {
    enum {
        PASSAGE_DONE,
        PASSAGE_CUT,     /* by proxy_connection_close() */
        PASSAGE_BROKEN,  /* by the upstream, or by the death of hutch-egress */
        PASSAGE_REFUSED, /* for what the guest sent, such as another server name */
    } kind;
    char detail[256]; /* why it was broken or refused, as printable ASCII */
} ProxyResult;

/* Waits until DEADLINE for the last bytes to reach the upstream, resets what is still open then,
 * and frees PASSAGE. A DEADLINE of 0 cuts it at once. */
ProxyResult proxy_connection_close(ProxyConnection *passage, Deadline deadline);
