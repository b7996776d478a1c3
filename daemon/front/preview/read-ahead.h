/*
 * Holds the part of a reply that comes while its request's body is still being sent.
 *
 * A visitor can be answered only after its upload. A server that answers as it reads, such as one
 * that transforms the body, would otherwise wait for hutch while hutch waits for it.
 */
#pragma once

#include "daemon/front/preview/upstream.h"

enum {
    MAX_READ_AHEAD_BYTES = 128 * 1024 * 1024
};

typedef struct ReadAhead ReadAhead;

/* Reads on a thread of its own. Past the limit, or the upstream's budget, it cancels the upstream,
 * and read_ahead_next() then fails with ERROR_TOO_LARGE. */
ReadAhead *read_ahead_start(Upstream upstream);

/* A ByteSource of the whole reply, whose context is a ReadAhead. The first call ends the reading
 * ahead. */
gssize read_ahead_next(const void **data, void *context, GError **error);

/* Whether its thread may still be waiting for the upstream, which freeing it then cancels. */
bool read_ahead_is_running(const ReadAhead *ahead);
void read_ahead_free(ReadAhead *ahead);
