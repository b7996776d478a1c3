/*
 * One network rule, as a user writes it:
 *
 *   example.com:443            connections there, with any protocol and any request
 *   GET|POST example.com/v1    only those HTTP requests; the methods or the path may be left out
 *   passthrough example.com    connections whose TLS hutch does not read
 *   pip                        a preset, which stands for several of those
 */
#pragma once

#include "daemon/service/network/pattern.h"
#include "daemon/service/network/request-pattern.h"

#define RULE_INTERNET "internet"

typedef struct {
    enum {
        CLAUSE_CONNECTIONS,
        CLAUSE_REQUESTS,
        CLAUSE_PASSTHROUGH,
    } kind;
    Pattern where;
    RequestPattern requests; /* all of them, unless it is of that kind */
} Clause;

typedef struct {
    char *text; /* in its usual spelling */
    Clause *clauses;
    size_t count;
    bool is_preset;
} Rule;

/* A preset allows only downloads from its hosts, but it DENIES those hosts altogether. Clear RULE
 * even if this fails. */
bool rule_parse(const char *text, bool denies, Rule *rule, GError **error);
void rule_clear(Rule *rule);

/* The usual spelling of TEXT, which need not be valid. The caller frees it. */
char *rule_normalize(const char *text);

/* Splits a list of rules that are separated by commas. Spaces will do between hosts and presets. */
GStrv rule_split_list(const char *list);
