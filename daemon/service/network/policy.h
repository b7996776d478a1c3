/*
 * What a sandbox may connect to: rules that allow, rules that deny, and two limits.
 *
 *   {"allow": ["pip", "GET *.example.com/v1"], "deny": ["203.0.113.0/24"],
 *    "max_connections": 20, "bytes_per_second": 1000000}
 *
 * rule.h has the forms of a rule. One that denies beats any that allows, and what no rule allows is
 * denied. A policy never changes, so any thread may use it.
 */
#pragma once

#include "common/message.h"
#include "daemon/service/network/rule.h"

enum {
    POLICY_MAX_RULES = 1000, /* of each kind */
    POLICY_MAX_CONNECTIONS = 240,
};

typedef struct Policy Policy;

/* From the object above. Each member may be absent, and so may the object. */
Policy *policy_from_json(json_object *description, GError **error);
json_object *policy_to_json(const Policy *policy);

/* A policy that allows RULES, a list as rule_split_list() takes it. */
Policy *policy_allowing(const char *rules, GError **error);

/* Convert to and from the text in a row, which is NULL for no network. A text that cannot be parsed
 * allows nothing.
 */
char *policy_to_text(const Policy *policy);
Policy *policy_from_text(const char *text);

typedef struct {
    const Policy *add;   /* a rule that it allows is no longer denied, and the other way round */
    json_object *remove; /* an array of rules as they were written, or NULL */
} Amendment;

/* Returns a new policy. Fails with ERROR_NOT_FOUND for a rule that is not there to remove. */
Policy *policy_amend(const Policy *policy, const Amendment *amendment, GError **error);

/* A new policy: POLICY, with the rules that deny in OTHER in place of its own. */
Policy *policy_with_denials(const Policy *policy, const Policy *other);

/* A flat object, for an event. */
json_object *policy_summarize(const Policy *policy);

Policy *policy_ref(Policy *policy);
void policy_unref(Policy *policy);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_unref)

/* 0 where the policy sets none. */
int64_t policy_max_connections(const Policy *policy);
int64_t policy_bytes_per_second(const Policy *policy);

/* The first rule to allow anything at DESTINATION, or to deny everything there, or NULL. The policy
 * owns it. */
const char *policy_allowing_rule(const Policy *policy, const Destination *destination);
const char *policy_denying_rule(const Policy *policy, const Destination *destination);

/* The same for one request, on a connection that is allowed. */
const char *policy_rule_allowing_request(const Policy *policy, const Destination *destination,
                                         const OutboundRequest *request);
const char *policy_rule_denying_request(const Policy *policy, const Destination *destination,
                                        const OutboundRequest *request);

/* How closely hutch-egress looks at a connection. Each includes those before it. */
typedef enum {
    INSPECT_NOTHING,
    INSPECT_NAME,      /* TLS and plain HTTP must name the destination as their server */
    INSPECT_HOST,      /* so must the requests inside TLS, which hutch-egress therefore ends */
    INSPECT_REQUESTS,  /* it asks hutchd about each request */
    INSPECT_ONLY_HTTP, /* other protocols are refused */
} Inspection;

/* What the rules that allow DESTINATION need at least, and what those that deny need. */
Inspection policy_inspection_to_allow(const Policy *policy, const Destination *destination);
Inspection policy_inspection_to_deny(const Policy *policy, const Destination *destination);

/* Whether a rule allows only some requests at any host that PATTERN matches. */
bool policy_limits_requests(const Policy *policy, const Pattern *pattern);

/* The first allowing rule, other than a preset, that says more than a host and ports, or NULL. */
const char *policy_rule_about_traffic(const Policy *policy);

/* Appends to PORTS, an array of unsigned, each port at which a run of the host's allowed ports
 * could start. */
void policy_list_first_ports(const Policy *policy, const Destination *destination, GArray *ports);

/* The first rule of POLICY that allows more than CAP's do, or NULL. What CAP denies must be applied
 * beside POLICY, or added to it. */
const char *policy_rule_beyond(const Policy *policy, const Policy *cap);

/* The same, by hosts and ports alone. */
const char *policy_host_beyond(const Policy *policy, const Policy *cap);

/* Whether hutch-egress could end the TLS of any connection that POLICY allows within CAP. */
bool policy_may_be_read(const Policy *policy, const Policy *cap);

/* Whether AFTER could deny something that BEFORE allows, at a name and its address. */
bool policy_takes_requests_away(const Policy *before, const Policy *after, const Destination *named,
                                const Destination *resolved);

/* Appends to the array RULES each allowing rule of POLICY that CAP covers. It leaves out rules for
 * loopback, which a sandbox cannot use. */
void policy_list_within(const Policy *policy, const Policy *cap, json_object *rules);

/* Fails, naming the rule, as soon as CHECK fails for a pattern that POLICY allows. */
typedef bool (*PatternCheck)(const Pattern *pattern, const void *context, GError **error);
bool policy_check_each(const Policy *policy, PatternCheck check, const void *context,
                       GError **error);
