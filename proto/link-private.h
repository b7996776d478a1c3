/* What link.c and stream.c share. A link's lock guards the link and all its streams. */
#pragma once

#include "proto/frame.h"
#include "proto/link.h"
#include "proto/wire.h"

#include <stdatomic.h>
#include <sys/queue.h>

struct Link {
    atomic_uint references;
    Wire wire;
    LinkHandlers handlers;
    bool is_host;
    pthread_t reader; /* the host's only */

    pthread_mutex_t lock;
    int failure; /* 0 while the link is up */
    bool shut_down;

    /* Frames go out whole, so writers take turns. The lock is not held while one writes. */
    bool writing;
    pthread_cond_t turn_free;

    LIST_HEAD(, Stream) streams;
    unsigned stream_count[2]; /* by the parity of the id */
    uint32_t last_id;
};

/* All of these are called with the lock held. Those that wait release it meanwhile. */

int link_wait(Link *link, pthread_cond_t *condition, Deadline deadline);
void link_fail(Link *link, int cause);

/* Waits for the turn to write, which lasts until a frame is written or the lock's release. */
int link_await_turn(Link *link, Deadline deadline);
int link_write_frame(Link *link, const FrameHeader *header, const void *payload, Deadline deadline);
int link_write_encoded(Link *link, const void *frame, size_t size, Deadline deadline);

/* Hands a frame to its stream, and may steal *PAYLOAD. An OPEN yields a stream in *OPENED.
 * Returns -EPROTO if the frame breaks a rule. */
int streams_deliver(Link *link, const FrameHeader *header, char **payload, Stream **opened);

/* After the link has failed: wakes all who wait, and frees the streams that nobody holds. */
void streams_abandon(Link *link);
