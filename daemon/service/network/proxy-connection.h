/*
 * One outbound connection's way through hutch-egress, the egress proxy. It belongs to one thread at
 * a time.
 *
 *   guest <-- link --> hutchd <-- socket pair --> hutch-egress <-- TCP --> upstream
 *
 * hutchd applies the policy and dials. Only hutch-egress parses the bytes: it checks the server's
 * name and each request, and adds secrets. If it dies, its connections are reset, and it is started
 * again.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/service/network/pattern.h"
#include "daemon/service/network/proxy-supervisor.h"

/* What hutch-egress needs in order to read a connection's HTTP requests. While it is zeroed, TLS
 * passes unread. It owns its members. */
typedef struct {
    char *certificate, *key; /* to show to the guest, in PEM; or NULL to leave TLS alone */
    bool http_only;          /* other protocols are refused, as is TLS without a certificate */
    bool tls_only;           /* a guest that begins without TLS is refused */

    /* Called for each request, one at a time, on a thread of the connection's own.
     * helpers/egress/protocol.h describes QUESTION and the answer. It reports the requests that it
     * denies, and the connection outlasts them. An answer of NULL fails all further requests.
     * Leave it unset if only the name is to be checked: then TLS to a server without HTTP passes
     * unread. */
    json_object *(*answer)(void *context, json_object *question);
    void *context;
    GDestroyNotify free_context;
} Interceptor;

void interceptor_clear(Interceptor *interceptor);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Interceptor, interceptor_clear)

/* Opens another connection to the same upstream. hutch-egress needs one after it has asked a server
 * whether it speaks HTTP, and for each HTTP/2 stream that runs beside others to an HTTP/1 server.
 */
typedef struct {
    /* Returns a connected socket, or -1. It is called on the same thread as `answer`, and never
     * once proxy_connection_close() has returned, which waits for it. BESIDE others are open. */
    int (*dial)(void *context, unsigned beside, GError **error);
    void *context;
} Dialer;

typedef enum {
    UPSTREAM_AS_GUEST, /* it speaks TLS if the guest does */
    UPSTREAM_TLS,      /* it speaks TLS, and the guest plain HTTP/1.1 */
    /* It speaks plain HTTP/1.1, whatever HTTP the guest speaks. Targets are absolute, so their
     * scheme tells whether the guest used TLS. */
    UPSTREAM_WORKER,
} UpstreamKind;

typedef struct {
    const Destination *destination;
    bool checks_name;         /* TLS and HTTP must name the destination's host as their server */
    Interceptor *interceptor; /* the connection takes what it needs; the caller clears the rest */
    UpstreamKind upstream;    /* all but the first imply `http_only` */
    Dialer dialer;
} ProxyConnectionSpec;

typedef struct ProxyConnection ProxyConnection;

/* Takes UPSTREAM, a connected socket, even if it fails. */
ProxyConnection *proxy_connection_open(ProxySupervisor *supervisor, const ProxyConnectionSpec *spec,
                                       int upstream, GError **error);

/* A non-blocking stream socket for the guest's bytes in both directions. The connection owns it.
 * shutdown(SHUT_WR) passes on a half-close. */
int proxy_connection_socket(const ProxyConnection *connection);

/* Once that socket is at its end, says whether the upstream finished sending. If not, the guest's
 * connection should be reset. Does not wait. */
bool proxy_connection_ended_cleanly(ProxyConnection *connection);

typedef struct {
    enum {
        PROXY_DONE,
        PROXY_CUT,     /* by proxy_connection_close() */
        PROXY_BROKEN,  /* by the upstream, or by the death of hutch-egress */
        PROXY_REFUSED, /* because of what the guest sent, such as another server name */
    } kind;
    char detail[256]; /* why it was broken or refused, as printable ASCII */
} ProxyResult;

/* Waits until DEADLINE for the last bytes to reach the upstream, resets what is still open then,
 * and frees CONNECTION. A DEADLINE of 0 resets it at once. */
ProxyResult proxy_connection_close(ProxyConnection *connection, Deadline deadline);
