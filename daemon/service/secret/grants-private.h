/* What grants.c and grants-use.c share. */
#pragma once

#include "daemon/service/secret/grants.h"

struct SecretGrants {
    Secrets *secrets;
    char *tenant;
    json_object *names, *rules;
};

static inline const char *name_at(const SecretGrants *grants, size_t index)
{
    return json_object_get_string(json_object_array_get_idx(grants->names, index));
}

/* Splits a rule's text into pieces. Those at odd indexes are the names of secrets. */
static inline GStrv split_references(const char *text)
{
    return g_regex_split_simple("\\$\\{e2b\\.secrets\\.([^{}]*)\\}", text, 0, 0);
}
