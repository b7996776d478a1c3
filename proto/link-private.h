/* What link.c, stream.c and session.c share. A session's lock guards the session, all its links
 * and all its streams. */
#pragma once

#include "proto/frame.h"
#include "proto/link.h"
#include "proto/replay.h"
#include "proto/wire.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum {
    STREAM_WINDOW = 512 * 1024,
    /* A greeting's nonce starts with the session's id. */
    SESSION_ID_SIZE = 7,
};

struct LinkSession {
    atomic_uint references;
    pthread_mutex_t lock;
    uint8_t id[SESSION_ID_SIZE];
    bool ended;
    Link *resumed; /* where the streams were last resumed, until that link fails */

    LIST_HEAD(, Stream) streams;
    uint32_t opened; /* by this side, so far */
};

struct Link {
    atomic_uint references;
    LinkSession *session;
    Wire wire;
    LinkHandlers handlers;
    bool is_host;
    pthread_t reader;     /* host only */
    bool guest_resumes;   /* host only: the guest supports resumable streams */
    bool follows_another; /* host only: the guest may have suspended streams */

    int failure; /* 0 while the link is up */
    bool shut_down;

    /* Frames must not interleave, so one thread writes at a time. It does not hold the lock while
     * it writes. */
    bool writing;
    pthread_cond_t write_done;

    unsigned stream_count[2]; /* by the parity of the id */
};

typedef enum {
    STREAM_FLOWING,
    /* In the next two states, a sent frame is only stored for replay. */
    STREAM_SUSPENDED, /* it has no link */
    STREAM_RESUMING,  /* it has a link, on which link_replay() is resending */
    STREAM_FAILED,    /* it has no link, permanently */
} StreamState;

typedef struct ReceivedFrame ReceivedFrame;

struct Stream {
    LIST_ENTRY(Stream) siblings;
    LinkSession *session; /* holds a reference until the stream is closed */
    Link *link;           /* holds no reference; a failed link detaches its streams */
    uint32_t id;
    StreamState state;
    int failure;
    pthread_cond_t changed;
    int poll_fd;
    bool poll_fd_ready;

    STAILQ_HEAD(, ReceivedFrame) received;
    uint32_t send_window;
    uint32_t receive_window;
    uint32_t consumed; /* credit not yet returned */

    bool resumable;
    Replay replay;
    uint64_t taken; /* how far this side has consumed the peer's replay buffer */
    bool took_end;

    bool is_host;
    bool cancelled;
    bool closed; /* closed by this side, so no caller holds it */
    bool peer_ended;
    bool peer_closed;
};

/* As link_open_stream(), but ignores the stream limit. It is for `link.resume`, which the other
 * streams depend on. */
int stream_open_beyond_limit(Link *link, json_object *request, Deadline deadline, Stream **opened);

/* The remaining functions need the lock. Those that wait release it while they do. */

/* link.c */

void link_fail(Link *link, int cause);

/* Waits until no other thread is writing. The caller may then write one frame, provided that it
 * does not release the lock first. */
int link_await_writable(Link *link, Deadline deadline);
int link_write_frame(Link *link, const FrameHeader *header, const void *payload, Deadline deadline);
int link_write_encoded(Link *link, const void *frame, size_t size, Deadline deadline);

/* Writes a frame that the other side is waiting for. If the write fails, so does the link. */
void link_send_control(Link *link, const FrameHeader *header, const void *payload);
Deadline link_control_deadline(const Link *link);

/* stream.c */

/* Hands a frame to its stream, and may steal *PAYLOAD. An OPEN yields a stream in *OPENED.
 * Returns -EPROTO if the frame breaks a rule. */
int streams_deliver(Link *link, const FrameHeader *header, char **payload, Stream **opened);

/* Moves STREAM to LINK, which may be NULL. */
void stream_set_link(Stream *stream, Link *link, StreamState state);

/* Discards the received records that are not yet consumed, and reopens the window so that they can
 * be resent. */
void stream_rewind_input(Stream *stream);

/* Wakes all threads that wait on STREAM, or frees it if no caller holds it. */
void stream_fail(Stream *stream, int cause);

/* Sends CLOSE for a closed stream, and may free the stream. Call link_await_writable() first. */
void stream_send_close(Stream *stream);

/* session.c */

int session_wait(LinkSession *session, pthread_cond_t *condition, Deadline deadline);

/* After LINK has failed: suspends its resumable streams, and fails the rest. */
void session_lose_link(LinkSession *session, const Link *link);
void session_fail_suspended(LinkSession *session);

/* Returns LINK while it is up, and otherwise the link on which its streams were resumed, or
 * NULL. */
Link *session_successor(Link *link);
