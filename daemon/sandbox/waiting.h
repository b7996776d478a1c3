/*
 * A guest that waits for its sandbox. It is kept fit for use in the background, so that a claim
 * need not talk to it. One thread at a time may call.
 */
#pragma once

#include "daemon/sandbox/seeds.h"

typedef struct {
    char *id;
    Instance instance;
    int64_t cpu_limit_ms; /* or 0 */
    bool stopped;

    /* When its clock was last set, by the host's two clocks. */
    Deadline set_at;
    int64_t set_to_ms;
} Waiting;

Waiting *waiting_grow(Seeds *seeds, const Order *order, const Progress *progress, GError **error);
void waiting_free(Waiting *waiting);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waiting, waiting_free)

/* From now on, it is stopped if it keeps its vCPUs busy. */
void waiting_limit_cpu(Waiting *waiting);

/* This does not block. The next two do, and return false if the guest is of no more use. */
bool waiting_needs_care(const Waiting *waiting);
bool waiting_take_care(Waiting *waiting);

/* Leaves it running, and with the right time. */
bool waiting_wake(Waiting *waiting);
