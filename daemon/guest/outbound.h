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

/* Whether its stream was cancelled, or its link is gone. Any thread may call. */
bool outbound_is_cancelled(Outbound *outbound);
