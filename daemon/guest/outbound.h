/* What a guest asks of the host: to look up a name, or to connect. It belongs to one thread. */
#pragma once

#include "common/errors.h"
#include "proto/relay.h"

typedef struct {
    Stream *stream;
    Record request;

    /* As the guest wrote them. */
    const char *host;
    int64_t port;
    bool connects;
} Outbound;

/* Takes STREAM, even if it fails, and reads its request. */
bool outbound_read(Outbound *outbound, Stream *stream, GError **error);
void outbound_clear(Outbound *outbound);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outbound, outbound_clear)

/* Grants the request unless there is a REFUSAL, of which the guest learns the code alone. */
bool outbound_answer(Outbound *outbound, const GError *refusal);

/* Once a connection is granted: relay_run() with the stream filled in. */
bool outbound_relay(Outbound *outbound, Relay relay);

/* Before the answer: a descriptor that is readable on cancellation. Negative if there is none. */
int outbound_cancel_fd(Outbound *outbound);

/* Any thread may call these two. */
void outbound_cancel(Outbound *outbound);

/* Whether it was cancelled, or its link is gone. */
bool outbound_is_cancelled(Outbound *outbound);
