/* What one policy says about a destination or a request. */
#include "daemon/service/network/policy-private.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static bool next_match(ClauseCursor *at, const Destination *destination)
{
    while (next_clause(at))
        if (pattern_matches(&at->clause->where, destination))
            return true;
    return false;
}

const char *policy_allowing_rule(const Policy *policy, const Destination *destination)
{
    ClauseCursor at = {.rules = policy->allow};

    return next_match(&at, destination) ? at.rule->text : NULL;
}

const char *policy_denying_rule(const Policy *policy, const Destination *destination)
{
    for (ClauseCursor at = {.rules = policy->deny}; next_match(&at, destination);)
        if (at.clause->kind == CLAUSE_CONNECTIONS)
            return at.rule->text;
    return NULL;
}

const char *policy_rule_allowing_request(const Policy *policy, const Destination *destination,
                                         const OutboundRequest *request)
{
    for (ClauseCursor at = {.rules = policy->allow}; next_match(&at, destination);)
        if (request_pattern_must_match(&at.clause->requests, request))
            return at.rule->text;
    return NULL;
}

const char *policy_rule_denying_request(const Policy *policy, const Destination *destination,
                                        const OutboundRequest *request)
{
    for (ClauseCursor at = {.rules = policy->deny}; next_match(&at, destination);)
        if (at.clause->kind == CLAUSE_REQUESTS &&
            request_pattern_may_match(&at.clause->requests, request))
            return at.rule->text;
    return NULL;
}

/* Under `internet`, any other name or address of a server could lead around a denied request. */
Inspection clause_inspection(const Policy *policy, const Clause *clause)
{
    bool is_for_names = pattern_is_for_names(&clause->where);

    if (clause->kind == CLAUSE_REQUESTS)
        return INSPECT_ONLY_HTTP;
    if (clause->kind == CLAUSE_PASSTHROUGH)
        return is_for_names ? INSPECT_NAME : INSPECT_NOTHING;
    if (is_for_names || (clause->where.kind == PATTERN_ANY && policy->denies_requests))
        return INSPECT_HOST;
    return INSPECT_NOTHING;
}

Inspection policy_inspection_to_allow(const Policy *policy, const Destination *destination)
{
    Inspection least = INSPECT_ONLY_HTTP;

    for (ClauseCursor at = {.rules = policy->allow}; next_match(&at, destination);)
        least = MIN(least, clause_inspection(policy, at.clause));
    return least;
}

/* A web server may find a request in bytes that hutch takes for another protocol. */
static bool is_web_port(const Clause *clause, unsigned port)
{
    return port == HTTP_PORT || port == HTTPS_PORT || !pattern_has_all_ports(&clause->where);
}

Inspection policy_inspection_to_deny(const Policy *policy, const Destination *destination)
{
    Inspection most = INSPECT_NOTHING;

    for (ClauseCursor at = {.rules = policy->deny}; next_match(&at, destination);) {
        if (at.clause->kind == CLAUSE_REQUESTS && is_web_port(at.clause, destination->port))
            return INSPECT_ONLY_HTTP;
        most = MAX(most, at.clause->kind == CLAUSE_REQUESTS ? INSPECT_REQUESTS : INSPECT_HOST);
    }
    return most;
}

static void list_edge_ports(const GArray *rules, const Destination *destination, bool opens,
                            GArray *ports)
{
    for (ClauseCursor at = {.rules = rules}; next_clause(&at);) {
        const Pattern *pattern = &at.clause->where;
        unsigned port = opens ? pattern->first_port : pattern->last_port + 1;

        if (port <= MAX_PORT && pattern_matches_host(pattern, destination))
            g_array_append_val(ports, port);
    }
}

void policy_list_first_ports(const Policy *policy, const Destination *destination, GArray *ports)
{
    list_edge_ports(policy->allow, destination, true, ports);
    list_edge_ports(policy->deny, destination, false, ports);
}

bool policy_limits_requests(const Policy *policy, const Pattern *pattern)
{
    for (ClauseCursor at = {.rules = policy->allow}; next_clause(&at);)
        if (at.clause->kind == CLAUSE_REQUESTS && pattern_overlaps(&at.clause->where, pattern))
            return true;
    return false;
}

const char *policy_rule_about_traffic(const Policy *policy)
{
    for (ClauseCursor at = {.rules = policy->allow}; next_clause(&at);)
        if (at.clause->kind != CLAUSE_CONNECTIONS && !at.rule->is_preset)
            return at.rule->text;
    return NULL;
}

bool policy_check_each(const Policy *policy, PatternCheck check, const void *context,
                       GError **error)
{
    for (ClauseCursor at = {.rules = policy->allow}; next_clause(&at);)
        if (!check(&at.clause->where, context, error))
            return fail_within(error, "cannot allow %s", at.rule->text);
    return true;
}
