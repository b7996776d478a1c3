/* Speaks one version of HTTP with the guest, or with an upstream. Nothing here waits. */
#pragma once

#include "helpers/egress/exchange.h"
#include "helpers/egress/peer.h"

enum {
    /* A connection may have this many streams under way, however little memory is left. */
    FAIR_STREAMS = 16
};

typedef struct Side Side;

typedef struct {
    /* Receives and sends what it can. */
    void (*advance)(Side *side);

    /* Only an upstream's side has these two. */
    bool (*has_room)(const Side *side);
    void (*take)(Side *side, Exchange *exchange);

    /* Leaves the peer, and the exchanges, as they are. */
    void (*free)(Side *side);
} SideOps;

struct Side {
    const SideOps *ops;
    Peer *peer;
    Exchanges *exchanges;

    /* Set from outside, for HTTP/2. In HTTP/1 little can wait. */
    bool is_memory_short; /* windows must not grow */
    bool is_full;         /* it holds more than its share */

    size_t window_growth; /* of all its streams together */

    bool is_retiring;  /* set from outside too: it starts no more exchanges, and ends after the last
                        */
    bool has_replied;  /* an upstream has */
    bool has_said_all; /* to the guest, although it may still be receiving */
    bool is_broken;    /* the guest must not take the end of its connection for a clean one */
    bool is_over;      /* it has left all its exchanges, and needs no more calls */
};

Side *http1_guest_new(Peer *peer, Exchanges *exchanges);
Side *http1_upstream_new(Peer *peer, Exchanges *exchanges);
Side *http2_guest_new(Peer *peer, Exchanges *exchanges);
Side *http2_upstream_new(Peer *peer, Exchanges *exchanges, bool tls);
