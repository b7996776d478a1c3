/* The three policies that decide on one sandbox's connections, as they were at one moment. */
#pragma once

#include "daemon/service/network/policy.h"

typedef struct {
    Policy *policy;   /* the sandbox's own */
    Policy *cap;      /* the operator's limit on the tenant */
    Policy *internal; /* the internal destinations that the operator has opened */
} EffectivePolicy;

void effective_policy_clear(EffectivePolicy *effective);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EffectivePolicy, effective_policy_clear)

typedef enum {
    VERDICT_NOT_ALLOWED,
    VERDICT_ALLOWED,
    VERDICT_DENIED_BY_RULE,
    VERDICT_CAPPED,
    VERDICT_INTERNAL,
} VerdictKind;

typedef struct {
    VerdictKind kind;
    const char *rule; /* the one that decided, if any. The policy owns it */
} Verdict;

/* ADDRESS is one that the destination's name resolved to, or NULL before the look-up. */
Verdict effective_policy_decide(const EffectivePolicy *effective, const Destination *destination,
                                const IpAddress *address);

/* Fails with ERROR_DENIED unless the verdict allows DESTINATION. */
bool verdict_check(Verdict verdict, const Destination *destination, GError **error);

/* A denial's code for events, and its cause as part of a sentence. */
const char *verdict_code(Verdict verdict);
const char *verdict_cause(Verdict verdict);
