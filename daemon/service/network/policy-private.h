/* What policy.c, policy-match.c and policy-compare.c share. */
#pragma once

#include "daemon/service/network/policy.h"

struct Policy {
    GArray *allow, *deny; /* of Rule */
    int64_t max_connections, bytes_per_second;
    bool denies_requests;
};

static inline const Rule *rule_at(const GArray *rules, guint index)
{
    return &g_array_index(rules, Rule, index);
}

/* Goes through the clauses of all RULES. */
typedef struct {
    const GArray *rules;
    guint rule_index;
    size_t next;
    const Rule *rule;
    const Clause *clause;
} ClauseCursor;

static inline bool next_clause(ClauseCursor *at)
{
    for (; at->rule_index < at->rules->len; at->rule_index++, at->next = 0) {
        at->rule = rule_at(at->rules, at->rule_index);
        if (at->next < at->rule->count) {
            at->clause = &at->rule->clauses[at->next++];
            return true;
        }
    }
    return false;
}

/* What a connection gets that only CLAUSE, which is one of POLICY's, allows. */
Inspection clause_inspection(const Policy *policy, const Clause *clause);
