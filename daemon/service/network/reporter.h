/*
 * One sandbox's network events. A guest decides how many there are, so past a rate they are only
 * counted, and "network.omitted" gives the count. Any thread may call.
 */
#pragma once

#include "common/token-bucket.h"
#include "daemon/service/network/dial-plan.h"

/* Takes DETAILS. */
typedef void (*Emit)(void *context, const char *type, json_object *details);

typedef struct {
    TokenBucket bucket;
    int64_t omitted;
} Allowance;

/* Start from the first two members. */
typedef struct {
    Emit emit;
    void *context;

    GMutex lock;
    Allowance denials, connections; /* apart, so that noise of one kind hides none of the other */
} Reporter;

/* HINT replaces the advice to allow the destination, where that would not help. */
typedef struct {
    const char *reason, *rule, *hint;
} Denial;

Denial denial_of(Verdict verdict);

void report_denied(Reporter *reporter, const Destination *destination, Denial denial);
void report_failed(Reporter *reporter, const Itinerary *itinerary, const GError *error);
void report_connected(Reporter *reporter, const Itinerary *itinerary);

/* END says how: "finished", "reset" or "cut". */
void report_closed(Reporter *reporter, const Itinerary *itinerary, int64_t sent, int64_t received,
                   const char *end);

/* Tells of what was omitted since the last event. */
void reporter_flush(Reporter *reporter);
