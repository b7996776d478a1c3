/*
 * One sandbox's network events. A guest decides how many there are, so past a rate they are only
 * counted, and "network.omitted" gives the count. Any thread may call.
 */
#pragma once

#include "common/token-bucket.h"
#include "daemon/service/network/dial-plan.h"

/* Takes DETAILS. */
typedef void (*EmitEvent)(void *context, const char *type, json_object *details);

typedef struct {
    TokenBucket bucket;
    int64_t omitted;
} EventBudget;

/* Set the first two members, and zero the rest. */
typedef struct {
    EmitEvent emit;
    void *context;

    GMutex lock;
    EventBudget denials,
        connections; /* separate, so that a flood of one kind hides none of the other */
} Reporter;

/* HINT replaces the advice to allow the destination, where that would not help. */
typedef struct {
    const char *reason, *rule, *hint;
    const char *method, *path; /* if only one request is denied */
} Denial;

Denial denial_of(Verdict verdict);

void report_denied(Reporter *reporter, const Destination *destination, Denial denial);
void report_failed(Reporter *reporter, const DialPlan *plan, const GError *error);
void report_connected(Reporter *reporter, const DialPlan *plan);

/* END says how: "finished", "reset" or "cut". */
void report_closed(Reporter *reporter, const DialPlan *plan, int64_t sent, int64_t received,
                   const char *end);

/* Emits the counts of the events that have been omitted since the last one. */
void reporter_flush(Reporter *reporter);
