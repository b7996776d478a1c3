/* How one policy relates to another, such as its cap or its successor. */
#include "daemon/service/network/policy-private.h"

/* A range may hold the address of any name. */
static bool may_apply(const Pattern *denied, const Pattern *allowed)
{
    return pattern_overlaps(denied, allowed) ||
           (denied->kind == PATTERN_RANGE && pattern_is_for_names(allowed));
}

static bool leaves_unread(const Policy *policy, const Pattern *pattern)
{
    for (ClauseCursor at = {.rules = policy->deny}; next_clause(&at);)
        if (at.clause->kind != CLAUSE_CONNECTIONS && may_apply(&at.clause->where, pattern))
            return false;
    for (ClauseCursor at = {.rules = policy->allow}; next_clause(&at);)
        if (clause_inspection(policy, at.clause) < INSPECT_HOST &&
            pattern_covers(&at.clause->where, pattern))
            return true;
    return false;
}

bool policy_may_be_read(const Policy *policy, const Policy *cap)
{
    for (ClauseCursor at = {.rules = policy->allow}; next_clause(&at);)
        if (!leaves_unread(policy, &at.clause->where) || !leaves_unread(cap, &at.clause->where))
            return true;
    return false;
}

/* Whether RULES between them have all of INNER, at the destinations that WHERE matches. */
static bool have_clause(const GArray *rules, const Pattern *where, const Clause *inner, bool denies)
{
    uint32_t missing = inner->requests.methods;

    for (ClauseCursor at = {.rules = rules}; missing && next_clause(&at);)
        if (pattern_covers(&at.clause->where, where) &&
            (at.clause->kind != CLAUSE_REQUESTS || inner->kind == CLAUSE_REQUESTS) &&
            (at.clause->kind != CLAUSE_PASSTHROUGH || !denies))
            missing &= ~request_pattern_covered_methods(&at.clause->requests, &inner->requests);
    return !missing;
}

static bool covers_rule(const Policy *cap, const Rule *rule)
{
    for (const Clause *clause = rule->clauses; clause < rule->clauses + rule->count; clause++)
        if (clause->kind == CLAUSE_PASSTHROUGH
                ? !leaves_unread(cap, &clause->where)
                : !have_clause(cap->allow, &clause->where, clause, false))
            return false;
    return true;
}

const char *policy_rule_beyond(const Policy *policy, const Policy *cap)
{
    for (guint i = 0; i < policy->allow->len; i++)
        if (!covers_rule(cap, rule_at(policy->allow, i)))
            return rule_at(policy->allow, i)->text;
    return NULL;
}

static bool covers_host(const Policy *cap, const Pattern *pattern)
{
    for (ClauseCursor at = {.rules = cap->allow}; next_clause(&at);)
        if (pattern_covers(&at.clause->where, pattern))
            return true;
    return false;
}

const char *policy_host_beyond(const Policy *policy, const Policy *cap)
{
    for (ClauseCursor at = {.rules = policy->allow}; next_clause(&at);)
        if (!covers_host(cap, &at.clause->where))
            return at.rule->text;
    return NULL;
}

void policy_list_within(const Policy *policy, const Policy *cap, json_object *rules)
{
    for (guint i = 0; i < policy->allow->len; i++)
        if (covers_rule(cap, rule_at(policy->allow, i)) &&
            !pattern_is_loopback(&rule_at(policy->allow, i)->clauses->where))
            json_object_array_add(rules, json_object_new_string(rule_at(policy->allow, i)->text));
}

/* Whether every clause of RULES that applies at DESTINATION is among OTHERS. */
static bool are_among(const GArray *rules, const GArray *others, const Destination *destination,
                      bool denies)
{
    Pattern only = pattern_of_destination(destination);

    for (ClauseCursor at = {.rules = rules}; next_clause(&at);)
        if ((!denies || at.clause->kind == CLAUSE_REQUESTS) &&
            pattern_matches(&at.clause->where, destination) &&
            !have_clause(others, &only, at.clause, denies))
            return false;
    return true;
}

bool policy_takes_requests_away(const Policy *before, const Policy *after, const Destination *named,
                                const Destination *resolved)
{
    return before != after && !(are_among(before->allow, after->allow, named, false) &&
                                are_among(after->deny, before->deny, named, true) &&
                                are_among(after->deny, before->deny, resolved, true));
}
