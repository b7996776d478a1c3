/* The three policies that decide on one sandbox's connections, as they were at one moment. */
#pragma once

#include "daemon/service/network/policy.h"

typedef struct {
    Policy *policy;   /* the sandbox's own */
    Policy *cap;      /* the operator's limit on the tenant */
    Policy *internal; /* the internal destinations that the operator has opened */
} EffectivePolicy;

EffectivePolicy effective_policy_copy(const EffectivePolicy *effective);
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

/* The rest are for a connection that is allowed. ADDRESS is NULL if the name is left to a proxy. */

Inspection effective_policy_inspection(const EffectivePolicy *effective,
                                       const Destination *destination, const IpAddress *address);

Verdict effective_policy_decide_request(const EffectivePolicy *effective,
                                        const Destination *destination, const IpAddress *address,
                                        RequestLine line);

/* Whether AFTER could deny something on that connection that BEFORE allows. */
bool effective_policy_is_narrowed(const EffectivePolicy *before, const EffectivePolicy *after,
                                  const Destination *destination, const IpAddress *address);

/* Fails with ERROR_DENIED unless the verdict allows DESTINATION. */
bool verdict_check(Verdict verdict, const Destination *destination, GError **error);

#define AMBIGUOUS_REQUEST \
    "a server could take it for another path or method, as it has '..', %25 or an override"

/* The same for a request. The error says which rule would allow it. */
bool verdict_check_request(Verdict verdict, const Destination *destination, RequestLine line,
                           GError **error);

/* A denial's code for events, and its cause as part of a sentence. */
const char *verdict_code(Verdict verdict);
const char *verdict_cause(Verdict verdict);
