/* All that decides on one sandbox's connections, as it stood at one moment. */
#pragma once

#include "daemon/service/network/policy.h"

typedef struct {
    Policy *policy;
    Policy *cap;      /* the operator's, on the tenant */
    Policy *internal; /* the internal destinations that the operator has opened */
} Permit;

void permit_clear(Permit *permit);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Permit, permit_clear)

typedef enum {
    VERDICT_NOT_ALLOWED,
    VERDICT_ALLOWED,
    VERDICT_DENIED_BY_RULE,
    VERDICT_CAPPED,
    VERDICT_INTERNAL,
} VerdictKind;

typedef struct {
    VerdictKind kind;
    const char *rule; /* the one that decided, if any did. It stays the permit's */
} Verdict;

/* ADDRESS is one that the destination's name resolved to, or NULL before the look-up. */
Verdict permit_judge(const Permit *permit, const Destination *destination,
                     const IpAddress *address);

/* Fails with ERROR_DENIED unless the verdict allows DESTINATION. */
bool verdict_check(Verdict verdict, const Destination *destination, GError **error);

/* For a denial: its stable name, and its cause as part of a sentence. */
const char *verdict_code(Verdict verdict);
const char *verdict_cause(Verdict verdict);
